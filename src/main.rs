fn main() -> std::process::ExitCode {
    tiller::main()
}
