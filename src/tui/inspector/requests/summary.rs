//! The lines above a request's blocks: what it was, what it cost, and its cache miss.

use std::time::Duration;

use ratatui::text::{Line, Span};

use crate::accounting::{Billed, CacheBreak};
use crate::session::Purpose;
use crate::text::{compact_count, count, duration, money, one_line};
use crate::tui::inspector::inspected::Inspected;
use crate::tui::widgets::{figure, fitting, heading, wrap_words};

pub fn lines(request: &Billed, width: usize, inspected: &Inspected) -> Vec<Line<'static>> {
    let miss = request.cache_break.as_ref().map(|miss| miss_text(miss, inspected)).unwrap_or_default();
    let style =
        if request.miss().is_some() { inspected.ctx.theme.part_misses } else { inspected.ctx.theme.muted };
    let miss = wrap_words(&miss, width).into_iter().take(2).map(|row| Line::styled(row, style));
    [title(request, width, inspected), figures(request, width, inspected)].into_iter().chain(miss).collect()
}

fn title(request: &Billed, width: usize, inspected: &Inspected) -> Line<'static> {
    let purpose = match request.purpose {
        Purpose::Step => "",
        Purpose::Closing => " · closing summary",
        Purpose::Compaction => " · for a summary",
        Purpose::Ping => " · ping to keep the cache",
    };
    let title = format!("Request {} of {}", inspected.at() + 1, inspected.ledger.requests().len());
    let note = format!("turn {}{purpose} · {}", request.turn, request.model);
    heading(&title, &one_line(&note, width.saturating_sub(title.len() + 4)), width, inspected.ctx)
}

fn figures(request: &Billed, width: usize, inspected: &Inspected) -> Line<'static> {
    let (bill, theme) = (&request.bill, &inspected.ctx.theme);
    let tokens = |name, tokens| {
        figure(name, format!("{}{}", if bill.estimated { "~" } else { "" }, count(tokens)), theme)
    };
    let parts = [
        bill.cost_usd.map(|usd| Span::styled(money(usd), theme.strong).into()),
        Some(tokens("input", bill.usage.prompt_tokens())),
        bill.cache_reported.then(|| tokens("cached", bill.usage.cache_read_input_tokens)),
        bill.cache_reported.then(|| tokens("fresh", bill.usage.fresh_tokens())),
        Some(tokens("output", bill.usage.output_tokens)),
        (request.duration_ms > 0).then(|| duration(Duration::from_millis(request.duration_ms)).into()),
    ];
    fitting(parts.into_iter().flatten(), width, theme)
}

fn miss_text(miss: &CacheBreak, inspected: &Inspected) -> String {
    let mut text = match miss.lost_tokens {
        0 => format!("{}, with no cache lost", miss.title()),
        _ => format!("× Cache miss: {}", miss.title().to_lowercase()),
    };
    if miss.lost_tokens > 0 {
        if miss.cause == CacheBreak::EXPIRED {
            text += &format!(" of {}", duration(Duration::from_secs(miss.idle_s)));
        }
        text += &format!(" · {} tokens sent afresh", compact_count(miss.lost_tokens));
        text += &miss.cost_usd.map(|usd| format!(", {} more than a hit", money(usd))).unwrap_or_default();
    }
    if let Some(block) = miss.first_changed {
        text += &format!(
            " · first change: {}",
            one_line(&inspected.ledger.label(inspected.ledger.tag(block)), 40)
        );
    }
    text
}
