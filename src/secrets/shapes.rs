//! Telling a secret from a setting or a placeholder. Redacting an ordinary word would garble every file that has it.

use std::path::Path;

const SHORTEST_SECRET: usize = 8;
/// A longer run of letters is taken for random ones.
const LONGEST_WORD: usize = 14;
/// A longer row of words is taken for a passphrase.
const LONGEST_PLACEHOLDER: usize = 24;

/// For a variable or a header.
pub(super) fn names_a_secret(name: &str) -> bool {
    const SECRET: &[&str] = &[
        "apikey",
        "authorization",
        "cookie",
        "credential",
        "passphrase",
        "passwd",
        "password",
        "secret",
        "token",
        "accesskey",
        "privatekey",
        "secretkey",
    ];
    /// These count only as whole words, since they are also parts of others.
    const SHORT: &[&str] = &["creds", "key", "keys", "pass", "pat", "salt"];
    /// As the last word, these say that the value only describes a secret.
    const ABOUT: &[&str] = &[
        "dir",
        "domain",
        "endpoint",
        "file",
        "header",
        "host",
        "limit",
        "method",
        "mode",
        "name",
        "path",
        "provider",
        "region",
        "scheme",
        "timeout",
        "ttl",
        "type",
        "user",
        "username",
        "version",
        "prefix",
        "algorithm",
    ];
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(['_', '-']).collect();
    let is_secret = |word: &&str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        SHORT.contains(&word) || SECRET.iter().any(|secret| word.trim_end_matches('s').ends_with(secret))
    };
    let names_it = match words.as_slice() {
        [.., last] if ABOUT.contains(last) => false,
        [.., "auth"] | [_, .., "pwd"] => true,
        words => words.iter().any(is_secret),
    };
    names_it && !is_public(&name)
}

/// As in `SSH_PUBLIC_KEY`, or in what a bundler puts into a web page.
fn is_public(name: &str) -> bool {
    name.split(['_', '-']).any(|word| ["public", "publishable"].contains(&word)) && !name.contains("secret")
}

/// What is secret in a variable's value: all of it, or the password in an address or a connection string.
pub(super) fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    const ISSUED: &[&str] =
        &["sk-", "sk_live_", "rk_live_", "ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "xoxp-"];
    let is_address = value.contains("://");
    let is_issued = value.len() >= 20 && ISSUED.iter().any(|start| value.starts_with(start));
    let is_whole =
        if is_address { name.to_lowercase().contains("webhook") } else { is_issued || names_a_secret(name) };
    let mut parts = Vec::new();
    if is_whole && value.contains('\n') {
        // It is read and searched line by line.
        parts.extend(value.lines().map(str::trim).filter(|line| !line.contains(' ')));
    } else if is_whole {
        parts.push(value.strip_prefix("Bearer ").unwrap_or(value));
    } else {
        let login =
            value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map(|(login, _)| login);
        let password = |login: &'a str| {
            login.split_once(':').map(|(_, word)| word).or(Some(login).filter(|token| token.len() >= 20))
        };
        parts.extend(login.and_then(password));
        let fields = value.split([';', '&', '?', ' ']).filter_map(|field| field.split_once('='));
        parts.extend(
            fields.filter(|(name, _)| names_a_secret(name) || *name == "AccountKey").map(|(_, value)| value),
        );
    }
    let is_path = |part: &str| part.starts_with(['/', '.']) && Path::new(part).exists();
    // `$NAME` and `<your key>` stand for one, and a key's header is in every key.
    let stands_for_one = |part: &str| {
        part.starts_with("${") || part.starts_with("$(") || (part.starts_with('<') && part.ends_with('>'))
    };
    let is_header = |part: &str| part.starts_with("-----") && part.len() < 50;
    parts.retain(|part| {
        looks_like_a_secret(part) && !is_path(part) && !stands_for_one(part) && !is_header(part)
    });
    parts
}

/// In a `.env` file this is a secret under any name but that of an id.
pub(super) fn is_random_token(name: &str, value: &str) -> bool {
    let (name, bytes) = (name.to_lowercase(), value.as_bytes());
    let switches =
        bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase()).count();
    bytes.len() >= 20
        && switches * 3 > bytes.len()
        && bytes.iter().any(u8::is_ascii_digit)
        && bytes.iter().any(u8::is_ascii_uppercase)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=".contains(byte))
        && !(name.ends_with("_id") || is_public(&name))
}

/// False for plain words, numbers, paths and addresses.
pub(super) fn looks_like_a_secret(value: &str) -> bool {
    if value.len() < SHORTEST_SECRET {
        return false;
    }
    if value.starts_with("sk-") {
        // What llama.cpp's examples pass for a key.
        return value != "sk-no-key-required";
    }
    let is_short = value.len() <= LONGEST_PLACEHOLDER;
    let is_version = |piece: &str| matches!(piece.as_bytes(), [b'v', b'0'..=b'9']);
    let is_phrase = is_short
        && !is_app_password(value)
        && (value.split(['-', '_', '.', ' ', '/']))
            .all(|piece| is_word(piece) || is_camel_case(piece) || is_version(piece));
    let is_filler = value.bytes().all(|byte| byte == value.as_bytes()[0]);
    let is_number = value.len() <= 10 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_location = ["/", "./", "~/", "http://", "https://"].iter().any(|start| value.starts_with(start))
        && value.split(['/', '-', '_', '.', ':', '~']).all(|piece| piece.len() <= 5 || is_word(piece))
        && !value.contains(['@', '=']);
    !(is_phrase || is_filler || is_number || is_location)
}

/// Google and Apple give out four groups of four random letters. Words have more vowels, or fewer rare letters.
fn is_app_password(value: &str) -> bool {
    let is_group = |group: &str| group.len() == 4 && group.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_odd =
        |group: &str| !group.contains(['a', 'e', 'i', 'o', 'u', 'y']) || group.contains(['j', 'q', 'z']);
    value.len() == 19
        && value.split([' ', '-']).all(is_group)
        && value.split([' ', '-']).any(is_odd)
        && !value.contains("xxxx")
}

/// In lower case, in upper case or capitalised.
fn is_word(piece: &str) -> bool {
    let is_lower = |text: &str| text.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_upper = piece.bytes().all(|byte| byte.is_ascii_uppercase());
    let rest = piece.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(piece);
    (piece.len() <= LONGEST_WORD || is_long_word(&piece.to_lowercase())) && (is_upper || is_lower(rest))
}

fn is_long_word(letters: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "ion", "ions", "ing", "ed", "ly", "ity", "ies", "ness", "ble", "ive", "al", "ic", "ics", "ent", "ism",
    ];
    let vowels = letters.matches(['a', 'e', 'i', 'o', 'u', 'y']).count();
    vowels * 4 >= letters.len() && ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// Such as `accessToken`.
fn is_camel_case(piece: &str) -> bool {
    let rest = piece.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(piece);
    rest.split(|c: char| c.is_ascii_uppercase())
        .all(|word| word.len() >= 2 && is_word(word) && word.contains(['a', 'e', 'i', 'o', 'u']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_and_settings_are_no_secrets() {
        for value in [
            "ollama",
            "not-needed",
            "lm-studio",
            "sk-no-key-required",
            "disabled",
            "postgres",
            "Password",
            "YOUR_API_KEY",
            "internationalization",
            "accessToken",
            "my secret value",
            "********",
            "10000000",
            "/etc/ssl/private/key.pem",
            "https://login.example.com/v2/token",
        ] {
            assert!(!looks_like_a_secret(value), "{value}");
        }
        for value in [
            "sk-only-letters",
            "ghp_a1B2c3D4",
            "hunter2hunter2",
            "qwzkxnvbplmrtysd",
            "xKqPzRwLm",
            "correct-horse-battery-staple",
            "/k3Jd9sL2mQx8Zp1w",
            "https://me:pw@example.com",
        ] {
            assert!(looks_like_a_secret(value), "{value}");
        }
    }

    #[test]
    fn a_name_that_describes_a_secret_holds_none() {
        for name in ["Authorization", "x-api-key", "PGPASSWORD", "SECRET_KEY_BASE", "GITHUB_PAT", "API_KEY_2"]
        {
            assert!(names_a_secret(name), "{name}");
        }
        for name in [
            "AUTH_MODE",
            "GIT_AUTHOR_EMAIL",
            "SSH_KEY_FILE",
            "TOKEN_LIMIT",
            "PATH",
            "X-Title",
            "SSH_AUTH_SOCK",
            "KEYBOARD",
            "PWD",
            "TOKENIZER",
            "SSH_PUBLIC_KEY",
        ] {
            assert!(!names_a_secret(name), "{name}");
        }
    }
}
