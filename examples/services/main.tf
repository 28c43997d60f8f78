resource "exec_resource" "api" {
  program = ["./service.sh", "api"]
  calls   = ["read", "precreate"]
}

resource "exec_resource" "worker" {
  program = ["./service.sh", "worker"]
  calls   = ["read", "precreate"]
}

# Each service needs the other's address, which exists only once that service does.

binding "jobs" {
  target = exec_resource.api
  data   = { peer = exec_resource.worker.id }
}

binding "results" {
  target = exec_resource.worker
  data   = { peer = exec_resource.api.id }
}

output "addresses" {
  value = {
    api    = exec_resource.api.id
    worker = exec_resource.worker.id
  }
}
