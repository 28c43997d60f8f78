fn main() -> std::process::ExitCode {
    purlin_cli::main(env!("PURLIN_VERSION"))
}
