//! What a piece of text is, such as a warning or a keyword. The theme turns that into a style when it is drawn.

use ratatui::style::{Modifier, Style};

use super::theme::Theme;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Text,
    Dim,
    Border,
    Accent,
    Success,
    Warning,
    Error,
    User,
    /// The bar beside what the user said, whose background tints the row.
    UserBar,
    Reasoning,
    Steering,
    /// Money lost to a cache miss.
    Waste,
    Heading,
    Link,
    Quote,
    InlineCode,
    Added,
    Removed,
    AddedWord,
    RemovedWord,
    Keyword,
    String,
    Comment,
    Constant,
    Function,
    Type,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextStyle(pub Role, pub Modifier);

impl From<Role> for TextStyle {
    fn from(role: Role) -> Self {
        Self(role, Modifier::empty())
    }
}

impl Role {
    pub fn style(self, theme: &Theme) -> Style {
        match self {
            Self::Text => Style::new(),
            Self::Dim => theme.muted,
            Self::Border => theme.border,
            Self::Accent => theme.accent,
            Self::Success => theme.success,
            Self::Warning => theme.warning,
            Self::Error => theme.error,
            Self::User => theme.user,
            Self::UserBar => theme.surface.patch(theme.accent),
            Self::Waste => theme.part_misses,
            Self::Reasoning => theme.reasoning,
            Self::Steering => theme.steering,
            Self::Heading => theme.heading,
            Self::Link => theme.link,
            Self::Quote => theme.quote,
            Self::InlineCode => theme.code,
            Self::Added => theme.diff_added,
            Self::Removed => theme.diff_removed,
            Self::AddedWord => theme.diff_added_word,
            Self::RemovedWord => theme.diff_removed_word,
            Self::Keyword => theme.code_keyword,
            Self::String => theme.code_string,
            Self::Comment => theme.code_comment,
            Self::Constant => theme.code_constant,
            Self::Function => theme.code_function,
            Self::Type => theme.code_type,
        }
    }

    pub fn bold(self) -> TextStyle {
        TextStyle(self, Modifier::BOLD)
    }
}

/// The style at `byte`, where each style holds from its own byte on.
pub fn style_at_byte(styles: &[(usize, TextStyle)], byte: usize) -> TextStyle {
    styles[..styles.partition_point(|(at, _)| *at <= byte)]
        .last()
        .map(|(_, style)| *style)
        .unwrap_or_default()
}
