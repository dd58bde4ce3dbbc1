//! Whatever the user's shell lists of its definitions, each function reaches a command's shell as one quoted word.

use tiller::internals::Definitions;

use super::Target;

const SAMPLE: &str = "function\0greet\0\0greet () { echo \"it's $NAME\" '#1'; }\0alias\0ll\0\0alias ll='ls -l'\n\0\
    variable\0NAME\0a b\0declare -- NAME=\"a b\"\0function\0a.b\0\0a.b () { cat <<'E'\n\\\nE\n}\0end\0\0\0\0";
const WORDS: &[&str] = &["\0", "\0\0\0\0", "function", "end\0\0\0\0", "'", "\"", "\\", "$(", "#", "\n", "é"];

#[test]
fn shell_definitions() {
    assert_eq!(Definitions::parse(SAMPLE)[0].functions.len(), 2);
    Target { name: "definitions", samples: vec![SAMPLE.to_owned()], words: WORDS, findings: &[] }.fuzz(
        |input| {
            for mut defined in Definitions::parse(&String::from_utf8_lossy(input)) {
                defined.drop_unused_variables();
                let words = shlex::split(&defined.code(|_| true)).unwrap();
                assert!(defined.functions.values().all(|function| words.contains(function)), "{words:?}");
            }
        },
    );
}
