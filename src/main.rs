fn main() {
    tiller::workspace::serve_if_supervisor();
}
