//! One key press, as the settings spell it and as people read it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const NAMED: &[(&str, &str, KeyCode)] = &[
    ("enter", "Enter", KeyCode::Enter),
    ("esc", "Esc", KeyCode::Esc),
    ("tab", "Tab", KeyCode::Tab),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("delete", "Delete", KeyCode::Delete),
    ("insert", "Insert", KeyCode::Insert),
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
];

const MODIFIERS: &[(&str, KeyModifiers)] = &[
    ("Ctrl", KeyModifiers::CONTROL),
    ("Alt", KeyModifiers::ALT),
    ("Super", KeyModifiers::SUPER),
    ("Shift", KeyModifiers::SHIFT),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

impl Key {
    /// The character that this key types, if it is one without Ctrl or Alt.
    pub fn typed(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }
}

/// Terminals differ on whether Shift comes with a capital or a back tab, so each gets one form.
impl From<KeyEvent> for Key {
    fn from(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        match code {
            KeyCode::BackTab => Self { code: KeyCode::Tab, modifiers: modifiers | KeyModifiers::SHIFT },
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => Self {
                code: KeyCode::Char(c.to_ascii_uppercase()),
                modifiers: modifiers - KeyModifiers::SHIFT,
            },
            _ => Self { code, modifiers },
        }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl FromStr for Key {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut rest = text.trim();
        let mut modifiers = KeyModifiers::NONE;
        while let Some((first, after)) = rest.split_once('+')
            && let Some((_, modifier)) = MODIFIERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(first))
        {
            modifiers |= *modifier;
            rest = after;
        }
        let named =
            NAMED.iter().find(|(name, shown, _)| [name, shown].iter().any(|n| n.eq_ignore_ascii_case(rest)));
        let function = rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok());
        let code = match (named, function, rest.parse::<char>()) {
            (Some((.., code)), ..) => *code,
            (_, Some(number @ 1..=24), _) => KeyCode::F(number),
            // "Ctrl+T" is how the screen spells it, and does not ask for Shift.
            (.., Ok(c)) if !modifiers.is_empty() => KeyCode::Char(c.to_ascii_lowercase()),
            (.., Ok(c)) => KeyCode::Char(c),
            _ => bail!("{text:?} is no key; write one like \"ctrl+t\", \"alt+enter\", \"f5\" or \"pageup\""),
        };
        Ok(KeyEvent::new(code, modifiers).into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, _) in MODIFIERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            write!(f, "{name}+")?;
        }
        match (NAMED.iter().find(|(.., code)| *code == self.code), self.code) {
            (Some((_, shown, _)), _) => f.write_str(shown),
            (_, KeyCode::Char(c)) if self.modifiers.is_empty() => write!(f, "{c}"),
            (_, KeyCode::Char(c)) if c.is_ascii_uppercase() => write!(f, "Shift+{c}"),
            (_, KeyCode::Char(c)) => write!(f, "{}", c.to_ascii_uppercase()),
            (_, code) => write!(f, "{code}"),
        }
    }
}
