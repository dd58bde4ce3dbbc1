//! What can lie over the main screen. The top overlay takes the keys; drawing goes from the bottom up.

use super::calls::{CallList, CallPage};
use super::help::Help;
use super::inspector::Inspector;
use super::pager::Pager;
use super::pane::Pane;
use super::pickers::{
    CapOffer, JobPicker, ModelPicker, PromptPicker, RewindPicker, SessionPicker, ThemePicker,
};
use super::settings_screen::SettingsScreen;
use super::setup::Setup;

macro_rules! overlays {
    ($($name:ident($pane:ty),)+) => {
        pub enum Overlay {
            $($name(Box<$pane>),)+
        }

        impl Overlay {
            pub fn pane(&mut self) -> &mut dyn Pane {
                match self {
                    $(Self::$name(pane) => pane.as_mut(),)+
                }
            }
        }

        $(impl From<$pane> for Overlay {
            fn from(pane: $pane) -> Self {
                Self::$name(Box::new(pane))
            }
        })+
    };
}

overlays! {
    Help(Help),
    Setup(Setup),
    Cap(CapOffer),
    Jobs(JobPicker),
    Models(ModelPicker),
    Prompts(PromptPicker),
    Rewind(RewindPicker),
    Sessions(SessionPicker),
    Themes(ThemePicker),
    Inspector(Inspector),
    Settings(SettingsScreen),
    Pager(Pager),
    CallList(CallList),
    CallPage(CallPage),
}
