//! `tiller models`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use futures_util::future::join_all;
use serde::Serialize;

use super::{Overrides, block_on, print, print_json};
use crate::catalog::{Provider, catalog_date, stale_catalog};
use crate::headless::print_stderr;
use crate::message::{ModelRef, Rates};
use crate::provider::{ModelListing, catalog_models, list_models};
use crate::settings::Layers;
use crate::text::{count, one_line};

#[derive(Args)]
pub struct Models {
    /// List only the models whose PROVIDER/MODEL contains this
    filter: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    model: ModelRef,
    context_window: Option<u64>,
    price: Option<Rates>,
}

impl Models {
    pub fn run(self) -> Result<ExitCode> {
        let layers = Overrides::default().layers()?;
        let providers = Provider::names(layers.settings()).map(|name| models_of(name, &layers));
        let filter = self.filter.unwrap_or_default().trim().to_lowercase();
        let rows: Vec<Row> = (block_on(async { Ok(join_all(providers).await) })?.into_iter().flatten())
            .filter(|listing| listing.model.to_string().to_lowercase().contains(&filter))
            .map(|ModelListing { model, context_window, rates }| Row { model, context_window, price: rates })
            .collect();
        match (self.json, rows.is_empty()) {
            (true, _) => print_json(&rows),
            (false, true) => print(format_args!("No model's name contains {filter:?}.")),
            (false, false) => table(&rows),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A cloud provider's models come from the catalog. Servers that the user runs, names or has signed in to are asked as well.
async fn models_of(name: &str, layers: &Layers) -> Vec<ModelListing> {
    let settings = layers.settings();
    let mut models = catalog_models(name, settings);
    let provider = Provider::named(name, settings).ok();
    let is_signed_in = |provider: &Provider| {
        provider.issuer.is_some() && matches!(provider.key(layers.places()), Ok(Some(_)))
    };
    let is_named = settings.providers.get(name).is_some_and(|own| own.base_url.is_some())
        || provider.as_ref().is_some_and(is_signed_in);
    let is_local = provider.is_some_and(|provider| provider.local);
    if is_named || (is_local && settings.find_local_servers) {
        match list_models(name, settings, layers.places()).await {
            Ok(served) => {
                models.retain(|known| served.iter().all(|listing| listing.model != known.model));
                models.splice(..0, served);
            }
            Err(error) if is_named => print_stderr(&format!("{error:#}")),
            Err(_) => {}
        }
    }
    models
}

fn table(rows: &[Row]) -> Result<()> {
    let names: Vec<String> = rows.iter().map(|row| one_line(&row.model.to_string(), 200)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or_default().clamp(5, 56);
    let line = |name: &str, window: &str, [input, output, read, write]: [String; 4]| {
        let line = format!("{name:width$}  {window:>9}  {input:>7}  {output:>7}  {read:>10}  {write:>11}");
        print(line.trim_end())
    };
    line("model", "window", ["input", "output", "cache read", "cache write"].map(String::from))?;
    for (row, name) in rows.iter().zip(&names) {
        let prices = match row.price {
            Some(rates) => [rates.input, rates.output, rates.cache_read, rates.cache_write].map(price),
            None => ["unknown", "unknown", "", ""].map(String::from),
        };
        line(name, &row.context_window.map_or("unknown".to_owned(), count), prices)?;
    }
    print(format_args!(
        "\nUSD a million tokens, before any tier for long prompts. The catalog is of {}.",
        catalog_date()
    ))?;
    stale_catalog(jiff::Timestamp::now()).map_or(Ok(()), |warning| print(format_args!("Warning: {warning}.")))
}

/// In cents, with as many more digits as a small price needs.
fn price(usd: f64) -> String {
    let exact = format!("{usd:.4}");
    exact.strip_suffix("00").or(exact.strip_suffix('0')).unwrap_or(&exact).to_owned()
}
