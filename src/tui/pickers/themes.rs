//! The themes, each with a sample.

use std::fs;

use ratatui::text::{Line, Span};

use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect};
use crate::tui::picker::{Choices, Picker};
use crate::tui::theme::{BUILT_IN, Theme};
use crate::tui::widgets::{Hint, Menu, spread};

struct Themes;

/// A name, and its theme unless that has a mistake.
type Named = (String, Option<Theme>);

pub fn pick_theme(ctx: &Ctx) -> Effect {
    let config = &ctx.session.places().config;
    let files = fs::read_dir(config.join("themes")).into_iter().flatten().flatten();
    let own = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    let mut names: Vec<_> = BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(own).collect();
    names.sort();
    names.dedup();
    Picker::open(
        Themes,
        names.iter().map(|name| (name, (name.clone(), Theme::load(name, config).ok()))).collect(),
    )
}

/// Uses a theme from now on, in later sessions too.
pub fn use_theme(name: &str, ctx: &Ctx) -> anyhow::Result<Vec<Effect>> {
    Theme::load(name, &ctx.session.places().config)?;
    Ok(Effect::save_and_apply("theme", name, ctx))
}

fn sample(theme: &Theme) -> Line<'static> {
    let words = [
        ("heading", theme.heading),
        ("muted", theme.muted),
        ("steering", theme.steering),
        ("warning", theme.warning),
        ("+added", theme.diff_added),
        ("-removed", theme.diff_removed),
    ];
    words.into_iter().flat_map(|(word, style)| [Span::raw(" "), Span::styled(word, style)]).collect()
}

impl Choices for Themes {
    type Item = Named;

    fn title(&self) -> &str {
        "Themes"
    }

    fn hints(&self, _: Option<&Named>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, "use and save")]
    }

    fn row(&mut self, (name, theme): &Named, width: usize, ctx: &Ctx) -> Line<'static> {
        let mark = if *name == ctx.theme_name { " (in use)" } else { "" };
        let broken = || Line::styled("has a mistake", ctx.theme.error);
        spread(one_line(name, 40) + mark, theme.as_ref().map_or_else(broken, sample), width)
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Named>, ctx: &Ctx) -> Vec<Effect> {
        match (action, menu.chosen()) {
            (Action::Accept, Some((name, _))) => use_theme(name, ctx).unwrap_or_else(Effect::show_error),
            _ => Vec::new(),
        }
    }
}
