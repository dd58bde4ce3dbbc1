//! What is known of providers and their models without asking a server, and what the settings make of it.

mod aliases;
mod cache;
mod cheaper;
mod efforts;
mod prices;
mod providers;
mod reasoning;
mod rows;
mod tariff;
mod terms;

pub use aliases::newest;
pub use cache::CacheTerms;
pub use prices::Sale;
pub use providers::{Provider, ServerFacts};
pub use reasoning::Reasoning;
pub use rows::{catalog_date, catalog_names, stale_catalog};
pub use terms::{OUTPUT_CAP_FIELDS, Terms};
