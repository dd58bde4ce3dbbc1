fn main() -> std::process::ExitCode {
    tiller::workspace::serve_if_supervisor();
    tiller::cli::main()
}
