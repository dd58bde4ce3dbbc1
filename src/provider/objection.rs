//! Refusals that a changed request can get past, and which change each calls for.

use super::wording::{mentions, number_after, number_before};
use crate::message::Image;
use crate::session::{Workaround, Workarounds};
use crate::settings::Capability;

/// With less room than this, a reply would be cut before it was of use.
const SMALLEST_CAP: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    Images,
    /// With the limit, where the provider states it.
    ImageTooLarge {
        pixels: Option<u64>,
        bytes: Option<u64>,
    },
    UnreadableImage,
    TooManyImages,
    RoleOrder,
    ReasoningSummary,
    Effort,
    /// A field or a form that tiller can do without.
    To(Capability),
    /// The account's credit covers only so many tokens of output.
    CannotAfford {
        tokens: u64,
    },
}

impl Objection {
    /// From an error's words, in lower case.
    pub(super) fn to_request(words: &str) -> Option<Self> {
        if mentions(words, &["must alternate", "role 'user' after role"]) {
            return Some(Self::RoleOrder);
        }
        if mentions(words, &["reasoning summaries", "reasoning.summary"]) {
            return Some(Self::ReasoningSummary);
        }
        Some(Self::CannotAfford { tokens: number_after(words, "can only afford ")? })
    }

    /// Likewise, for an error that no retry would help.
    pub(super) fn to_capability(words: &str) -> Option<Self> {
        const REFUSALS: [&str; 7] = [
            "unsupported",
            "not support",
            "unknown",
            "unrecognized",
            "unexpected",
            "not permitted",
            "not allowed",
        ];
        const NAMES: [(Capability, &[&str]); 5] = [
            (Capability::LowVerbosity, &["verbosity"]),
            (Capability::PromptCacheKey, &["prompt_cache_key"]),
            (
                Capability::CacheDiagnostics,
                &["diagnostics", "prompt_cache_options", "comparison_response_id"],
            ),
            (Capability::SystemMessages, &["role 'system'", "role \"system\""]),
            (Capability::CacheMarks, &["cache_control"]),
        ];
        if mentions(words, &["reasoning_effort", "reasoning.effort", "output_config"]) {
            return Some(Self::Effort);
        }
        let (capability, _) = NAMES.iter().find(|(_, names)| mentions(words, names))?;
        // To go without marks is dear, so an error that only quotes them must not do it.
        (*capability != Capability::CacheMarks || mentions(words, &REFUSALS)).then_some(Self::To(*capability))
    }

    /// Likewise.
    pub(super) fn to_images(words: &str) -> Option<Self> {
        // As a word of its own, not inside the name of a model.
        let mut tokens = words.split([' ', '.', '`', '\'', '"', ':']);
        if !tokens.any(|token| ["image", "vision", "multimodal"].iter().any(|word| token.starts_with(word))) {
            return None;
        }
        let megabytes = number_before(words, "mb").map(|megabytes| megabytes.saturating_mul(1 << 20));
        let bytes = number_before(words, "bytes").or(megabytes);
        let pixels = number_before(words, "pixels").or_else(|| number_before(words, "px"));
        let unreadable = [
            "could not process",
            "unable to process",
            "corrupt",
            "decode",
            "valid image",
            "image format",
            "too small",
            "media type",
        ];
        Some(if mentions(words, &["too many images", "number of images", "image(s) may be provided"]) {
            Self::TooManyImages
        } else if mentions(words, &unreadable) {
            Self::UnreadableImage
        } else if pixels.or(bytes).is_some()
            || mentions(words, &["too large", "too big", "exceed", "dimension"])
        {
            Self::ImageTooLarge { pixels, bytes }
        } else {
            Self::Images
        })
    }

    /// `None` if nothing is left to change. `images` are those of the history, oldest first.
    pub fn workaround<'a>(
        self,
        images: impl Iterator<Item = &'a Image>,
        in_force: &Workarounds,
    ) -> Option<Workaround> {
        let was_sent = |image: &&Image| {
            in_force.allow_images()
                && !image.bytes.is_empty()
                && !in_force.left_out_images.contains(&image.blob)
        };
        let sent: Vec<&Image> = images.filter(was_sent).collect();
        match self {
            Self::Images => (!sent.is_empty()).then_some(Workaround::NoImages),
            Self::ImageTooLarge { pixels, bytes } => leave_out(too_large(&sent, pixels, bytes)),
            // The earlier ones were accepted.
            Self::UnreadableImage => leave_out(sent.last().copied()),
            Self::TooManyImages => leave_out(sent[..sent.len().div_ceil(2)].iter().copied()),
            Self::RoleOrder => (!in_force.alternate_roles).then_some(Workaround::AlternateRoles),
            Self::ReasoningSummary => {
                (!in_force.no_reasoning_summary).then_some(Workaround::NoReasoningSummary)
            }
            Self::Effort => (!in_force.no_auto_effort).then_some(Workaround::NoAutoEffort),
            Self::To(capability) => {
                (!in_force.refused.contains(&capability)).then_some(Workaround::Without(capability))
            }
            Self::CannotAfford { tokens } => {
                // Each request uses up credit, so a cap of all that is left would be refused at the next.
                let cap = (tokens / 2).max(SMALLEST_CAP);
                (cap <= tokens && in_force.output_cap.is_none_or(|now| cap < now))
                    .then_some(Workaround::OutputCap(cap))
            }
        }
    }
}

/// Those over a limit, or else the largest.
fn too_large<'a>(images: &[&'a Image], pixels: Option<u64>, bytes: Option<u64>) -> Vec<&'a Image> {
    let longest_side = |image: &Image| match imagesize::blob_size(&image.bytes) {
        Ok(size) => size.width.max(size.height) as u64,
        Err(_) => 0,
    };
    let encoded_bytes = |image: &Image| image.bytes.len().div_ceil(3) as u64 * 4;
    let is_over = |image: &&Image| {
        pixels.is_some_and(|limit| longest_side(image) > limit)
            || bytes.is_some_and(|limit| encoded_bytes(image) > limit)
    };
    let mut over: Vec<_> = images.iter().copied().filter(is_over).collect();
    if over.is_empty() {
        let size = |image: &&Image| if bytes.is_some() { encoded_bytes(image) } else { longest_side(image) };
        over.extend(images.iter().copied().max_by_key(size));
    }
    over
}

fn leave_out<'a>(images: impl IntoIterator<Item = &'a Image>) -> Option<Workaround> {
    let mut blobs: Vec<_> = images.into_iter().map(|image| image.blob.clone()).collect();
    blobs.sort();
    blobs.dedup();
    (!blobs.is_empty()).then_some(Workaround::LeaveOutImages(blobs))
}
