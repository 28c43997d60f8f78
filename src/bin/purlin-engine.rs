fn main() -> std::process::ExitCode {
    purlin_server::main(env!("PURLIN_VERSION"))
}
