//! What the meter knows before the provider has billed it: the next prompt, its price, and the reply under way.

use jiff::Timestamp;

use crate::accounting::{BillPart, Billed, Shares};
use crate::agent::{Activity, Delta, Event};
use crate::report::context_of;
use crate::session::{Body, Change, Entry, Reply, Rewrite};
use crate::text::estimate_tokens;
use crate::tui::pane::Ctx;

/// Pieces of a stream are too short for a finer estimate.
const BYTES_A_TOKEN: u64 = 4;

#[derive(Default)]
pub struct LiveEstimate {
    /// Grows with each entry, and is counted afresh only after a rewrite.
    context: Option<Shares>,
    /// With whether the cache was cold. It takes time in proportion to the context, so it is kept until that changes.
    next_usd: Option<(bool, Option<f64>)>,
    stream: Option<Stream>,
}

struct Stream {
    first_piece: Timestamp,
    bytes: u64,
}

impl LiveEstimate {
    /// The next prompt of a watched session is its last one, and what has been logged since.
    pub fn new(ctx: &Ctx) -> Self {
        let (mut live, session) = (Self::default(), ctx.session);
        let last = session.ledger.requests().iter().rfind(|request| request.purpose.is_conversation());
        let Some(last) = last.filter(|_| session.watched.is_some()) else { return live };
        live.start_from(last);
        for entry in &session.entries[session.entries.partition_point(|entry| entry.id <= last.id)..] {
            match (&entry.body, &mut live.context) {
                (Body::Rewrite(Rewrite { change: Change::Compact { summary, .. }, .. }), Some(context)) => {
                    (context[BillPart::ToolResults], context[BillPart::ModelOutput]) = Default::default();
                    live.add(BillPart::Other, estimate_tokens(summary));
                }
                (Body::Rewrite(_) | Body::Reply(_), _) => {}
                _ => live.on_entry(entry, ctx),
            }
        }
        live
    }

    pub fn on_event(&mut self, event: &Event, ctx: &Ctx) {
        match event {
            Event::Delta(
                Delta::Text(text) | Delta::Reasoning(text) | Delta::Call(text) | Delta::Arguments(text),
            ) => {
                self.stream.get_or_insert(Stream { first_piece: ctx.now, bytes: 0 }).bytes +=
                    text.len() as u64;
            }
            Event::Activity(Activity::Idle) => self.stream = None,
            Event::State(_) => (self.context, self.next_usd) = (None, None),
            Event::Logged(entry) => self.on_entry(entry, ctx),
            _ => {}
        }
    }

    fn on_entry(&mut self, entry: &Entry, ctx: &Ctx) {
        let part = match &entry.body {
            Body::Rewrite(_) => return (self.context, self.next_usd) = (None, None),
            Body::Reply(reply) => return self.on_reply(reply, ctx),
            Body::User(_) | Body::UserAction(_) | Body::Notice(_) | Body::Guidance(_) => BillPart::Other,
            Body::ToolResult(_) => BillPart::ToolResults,
            _ => return,
        };
        let estimate = estimate_tokens(&entry.block_text(0).unwrap_or_default());
        self.add(part, ctx.session.ledger.calibrated(estimate, None));
    }

    fn on_reply(&mut self, reply: &Reply, ctx: &Ctx) {
        (self.stream, self.next_usd) = (None, None);
        let billed = ctx.session.ledger.requests().last().filter(|last| last.id == reply.request);
        if let Some(billed) = billed.filter(|billed| billed.purpose.is_conversation()) {
            self.start_from(billed);
        }
    }

    fn start_from(&mut self, billed: &Billed) {
        self.context = Some(context_of(std::slice::from_ref(billed)));
        self.add(BillPart::ModelOutput, billed.bill.usage.output_tokens);
    }

    fn add(&mut self, part: BillPart, tokens: u64) {
        self.next_usd = None;
        if let Some(context) = &mut self.context {
            context[part].tokens += tokens as f64;
        }
    }

    /// The tokens of the next prompt, with the reply so far.
    pub fn context(&mut self, ctx: &Ctx) -> Shares {
        let mut context = *self.context.get_or_insert_with(|| {
            let mut context = Shares::default();
            for (origin, tokens) in ctx.session.pricing(ctx.now).iter().flat_map(|pricing| pricing.origins())
            {
                context[BillPart::of(&origin)].tokens += tokens as f64;
            }
            context
        });
        context[BillPart::ModelOutput].tokens += self.streamed().unwrap_or_default() as f64;
        context
    }

    /// What the input of the next request will cost. `None` without a price.
    pub fn next_usd(&mut self, ctx: &Ctx) -> Option<f64> {
        let is_cold = ctx.session.ledger.is_cold(ctx.now);
        if ctx.session.watched.is_some() {
            let (bill, tokens) = (ctx.session.ledger.requests().last()?.bill, self.context?.total().tokens);
            let (read, fresh) = bill.token_prices()?;
            let cached = if is_cold { 0.0 } else { tokens.min(bill.usage.prompt_tokens() as f64) };
            return Some(cached * read + (tokens - cached) * fresh).filter(|usd| *usd > 0.0);
        }
        if self.next_usd.is_none_or(|(was_cold, _)| was_cold != is_cold) {
            let price = ctx.session.pricing(ctx.now).and_then(|pricing| pricing.next_request(None).usd);
            self.next_usd = Some((is_cold, price.map(|(first, _)| first).filter(|usd| *usd > 0.0)));
        }
        self.next_usd?.1
    }

    /// `None` unless a reply is streaming.
    pub fn streamed(&self) -> Option<u64> {
        self.stream.as_ref().map(|stream| stream.bytes.div_ceil(BYTES_A_TOKEN))
    }

    /// Of the reply under way, once it has run long enough to tell.
    pub fn speed(&self, ctx: &Ctx) -> Option<String> {
        let (seconds, tokens) =
            (ctx.since(self.stream.as_ref()?.first_piece).as_secs_f64(), self.streamed()?);
        (seconds >= 0.25).then(|| format!("~{:.0} tok/s", tokens as f64 / seconds))
    }
}
