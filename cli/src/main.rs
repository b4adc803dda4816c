//! The `rlburn` command.

fn main() -> std::process::ExitCode {
    rlburn_cli::Program::new().main()
}
