//! No line of a `.env` file keeps the secret on a later one from being found.

use std::fs;

use tiller::internals::{Places, Secrets, Settings};

use super::Target;

const SAMPLES: [&str; 2] = [
    "export API_KEY=\"a1B2c3\\\"D4e5F6g7\" # ours\r\n# OLD_TOKEN='z9Y8x7W6v5U4'\nURL=postgres://me:p%40ssw0rd99@db/app\n",
    "PASSWORD: q7W8e9R0t1Y2\nKEY=\"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\nVJTUt9Us8cKj==\"\n",
];
const WORDS: &[&str] =
    &["=", ": ", "\"", "'", "`", "\\", " #", "\n", "\r", "://", "@", "é", "_SECRET=", "${"];
const PLANTED: &str = "k4Tq9ZxW2mVb7RnP";

#[test]
fn env_files() {
    assert_eq!(Secrets::default().redact(PLANTED), PLANTED, "its shape alone must not give it away");
    Target { name: "env files", samples: SAMPLES.map(String::from).into(), words: WORDS, findings: &[] }
        .fuzz(|input| {
            // A new project each time, since the values of one are remembered.
            let project = tempfile::tempdir().unwrap();
            let at = |name: &str| project.path().join(name);
            fs::write(at(".env"), [b"\n".as_slice(), input, b"\nLAST_TOKEN=", PLANTED.as_bytes()].concat())
                .unwrap();
            let places = Places::at(at("config"), at("data"), project.path().to_owned());
            let secrets = Secrets::search(&Settings::default(), &places);
            assert!(!secrets.redact(PLANTED).contains(PLANTED));
            secrets.redact(&String::from_utf8_lossy(input));
        });
}
