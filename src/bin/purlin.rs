// Showing a large plan makes and frees many small strings.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    purlin_cli::main(env!("PURLIN_VERSION"))
}
