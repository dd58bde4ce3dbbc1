//! Styles by meaning. A theme file names only those that it changes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use ratatui::style::{Color, Modifier, Style};

use crate::disk::read_text;
use crate::session::Level;
use crate::text::nearest;

const DEFAULT: &str = include_str!("../../assets/themes/default.toml");
const DEFAULT_ON_LIGHT: &str = include_str!("../../assets/themes/default-on-light.toml");
const MONO: &str = include_str!("../../assets/themes/mono.toml");
pub const BUILT_IN: &[(&str, &str)] = &[
    ("default", DEFAULT),
    ("dusk", include_str!("../../assets/themes/dusk.toml")),
    ("paper", include_str!("../../assets/themes/paper.toml")),
    ("mono", MONO),
];

/// Of the terminal's background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Dark,
    Light,
}

macro_rules! styles {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Theme {
            $($(#[$doc])* pub $name: Style,)+
        }

        impl Theme {
            const NAMES: &[&str] = &[$(stringify!($name),)+];
            const PLAIN: Self = Self { $($name: Style::new(),)+ };

            fn styles_mut(&mut self) -> Vec<&mut Style> {
                vec![$(&mut self.$name,)+]
            }
        }
    };
}

styles! {
    muted,
    strong,
    accent,
    border,
    title,
    /// A key's name in a hint.
    key,
    /// The chosen row of a list.
    selected,
    /// Text marked for copying, and the present match of a search.
    selection,
    /// The other matches of a search.
    found,
    /// The background of the header, the input box and what the user said.
    surface,
    success,
    warning,
    error,
    /// What the user said.
    user,
    reasoning,
    /// Whatever a steering measure did.
    steering,
    heading,
    link,
    quote,
    code,
    code_keyword,
    code_string,
    code_comment,
    code_constant,
    code_function,
    code_type,
    diff_added,
    diff_removed,
    diff_added_word,
    diff_removed_word,
    /// The five parts of the bill.
    part_results,
    part_output,
    part_misses,
    part_subagents,
    part_other,
}

impl Default for Theme {
    fn default() -> Self {
        Self::PLAIN.changed_by(DEFAULT).unwrap_or(Self::PLAIN)
    }
}

impl Theme {
    /// The user's `themes/NAME.toml` in `config`, or else the built-in theme of that name.
    pub fn load(name: &str, config: &Path) -> Result<Self> {
        let file = config.join("themes").join(format!("{name}.toml"));
        if file.exists() {
            let theme =
                read_text(&file).map_err(Into::into).and_then(|text| Self::default().changed_by(&text));
            return theme.with_context(|| format!("cannot use the theme {}", file.display()));
        }
        let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
            bail!(
                "there is no theme {name:?}; choose one of {}, or write {}",
                names.join(", "),
                file.display()
            );
        };
        Self::default().changed_by(text)
    }

    pub fn default_on_light() -> Self {
        Self::default().changed_by(DEFAULT_ON_LIGHT).unwrap_or_default()
    }

    /// What `NO_COLOR` gets.
    pub fn colourless() -> Self {
        Self::PLAIN.changed_by(MONO).unwrap_or(Self::PLAIN)
    }

    fn changed_by(mut self, text: &str) -> Result<Self> {
        let mut styles = self.styles_mut();
        for (name, words) in toml::from_str::<BTreeMap<String, String>>(text)? {
            let at = Self::NAMES.iter().position(|known| *known == name).with_context(|| {
                let meant = nearest(&name, Self::NAMES.iter().copied()).unwrap_or_default();
                format!("there is no style `{name}`; did you mean `{meant}`?")
            })?;
            *styles[at] = parse_style(&words).with_context(|| format!("in `{name}`"))?;
        }
        Ok(self)
    }

    pub fn level(&self, level: Level) -> Style {
        match level {
            Level::Info => self.muted,
            Level::Warning => self.warning,
            Level::Error => self.error,
        }
    }
}

/// Words such as `bold red on #202020`.
fn parse_style(words: &str) -> Result<Style> {
    let colour = |word: &str| {
        word.parse::<Color>().ok().with_context(|| {
            format!("{word:?} is no colour (a name, 0 to 255, or #rrggbb) and no attribute such as `bold`")
        })
    };
    let mut style = Style::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        style = match (word, Modifier::from_name(&word.to_uppercase())) {
            (_, Some(modifier)) => style.add_modifier(modifier),
            ("on", _) => style.bg(colour(words.next().unwrap_or_default())?),
            _ => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_loads() {
        for (name, text) in BUILT_IN {
            assert_ne!(Theme::PLAIN.changed_by(text).unwrap(), Theme::PLAIN, "{name}");
        }
    }

    #[test]
    fn the_default_keeps_to_the_palette_and_background_of_the_terminal() {
        for style in Theme::default().styles_mut() {
            assert!(!matches!(
                style.fg,
                Some(Color::Rgb(..) | Color::Indexed(_) | Color::White | Color::Black)
            ));
            assert_eq!(style.bg, None);
        }
        assert!(Theme::colourless().styles_mut().iter().all(|style| style.fg.or(style.bg).is_none()));
    }

    #[test]
    fn a_mistake_is_named() {
        let error = |text| format!("{:#}", Theme::PLAIN.changed_by(text).unwrap_err());
        assert!(error("acent = 'red'").contains("did you mean `accent`"));
        assert!(error("accent = 'bold on'").contains("is no colour"));
    }
}
