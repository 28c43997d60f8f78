variable "greeting" {
  type    = string
  default = "Hello"
}

locals {
  guests = {
    ada   = "Ada Lovelace"
    grace = "Grace Hopper"
  }
}

resource "fs_directory" "out" {
  path = "out"
}

resource "fs_file" "card" {
  for_each = local.guests

  path    = "${fs_directory.out.path}/${each.key}.txt"
  content = "${var.greeting}, ${each.value}!\n"
}

resource "fs_file" "index" {
  path    = "${fs_directory.out.path}/index.md"
  content = <<EOT
# Cards

%{for key, name in local.guests~}
- [${name}](${key}.txt)
%{endfor~}
EOT
}

resource "fs_symlink" "readme" {
  path   = "${fs_directory.out.path}/README.md"
  target = "index.md"
}

output "index" {
  value = fs_file.index.id
}
