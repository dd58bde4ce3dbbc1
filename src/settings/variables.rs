//! Variables of the environment, as settings name them.

use std::env;

use anyhow::{Context, Result};

/// A variable's value without the space or line end that pasting leaves. `None` if it is blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Fills in `${NAME}` and `${NAME:-DEFAULT}`.
pub fn expand(mut text: &str) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = env::var(name).ok().filter(|value| !value.is_empty()).or(default.map(str::to_owned));
        expanded += before;
        expanded += &value.with_context(|| format!("the variable {name} is not set"))?;
        text = after;
    }
    Ok(expanded + text)
}
