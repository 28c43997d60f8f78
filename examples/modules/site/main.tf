variable "folder" {
  type = string
}

variable "title" {
  type = string

  validation {
    condition     = length(var.title) <= 40
    error_message = "A title has at most 40 characters."
  }
}

resource "fs_directory" "site" {
  path = var.folder
}

resource "fs_file" "page" {
  path    = "${fs_directory.site.path}/index.md"
  content = "# ${var.title}\n"
}

output "page" {
  value = fs_file.page.path
}
