resource "fs_directory" "out" {
  path = "out"
}

module "site" {
  source   = "./site"
  for_each = { blog = "Our blog", docs = "The manual" }

  folder = "${fs_directory.out.path}/${each.key}"
  title  = each.value
}

resource "fs_file" "list" {
  path    = "${fs_directory.out.path}/sites.txt"
  content = join("", [for site in module.site : "${site.page}\n"])
}
