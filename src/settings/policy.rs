//! The settings that decide what happens around a request. A log records them, so that a replay knows what was on.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::{CompactAt, KeepWarm, Masking, Settings};

macro_rules! policy {
    ($($key:ident: $type:ty,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Policy {
            $(pub $key: $type,)+
        }

        impl Policy {
            pub fn of(settings: &Settings) -> Self {
                Self { $($key: settings.$key,)+ }
            }

            /// Whether it has this key, and with the value that `settings` give it.
            pub fn agrees_on(&self, key: &str, settings: &Settings) -> bool {
                $((key == stringify!($key) && self.$key == settings.$key))||+
            }

            pub fn restore(&self, settings: &mut Settings, except: &[&str]) {
                $(if !except.contains(&stringify!($key)) {
                    settings.$key = self.$key;
                })+
            }
        }
    };
}

policy! {
    max_iterations: NonZeroU32,
    budget_warnings: bool,
    strip_budget_warnings: bool,
    mask_old_results: Masking,
    compact_at: CompactAt,
    long_cache: bool,
    keep_cache_warm: KeepWarm,
}
