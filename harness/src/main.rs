fn main() -> std::process::ExitCode {
    uplevel::main(std::env::args_os())
}
