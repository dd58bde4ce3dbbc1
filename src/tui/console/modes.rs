//! Switching the terminal into the full screen, and back on every way out.

use std::io::{self, Write};
use std::panic;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::cursor::Show;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{
    EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{execute, queue};
use tokio::sync::Notify;

/// Buttons, the wheel and drags. Crossterm's own command would also wake tiller for every move of the mouse.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";

static ENTERED: AtomicBool = AtomicBool::new(false);
/// A panic on another thread or task leaves the event loop running, so the loop waits for this too.
pub static PANICKED: Notify = Notify::const_new();

pub fn enter(mouse: bool) -> io::Result<()> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            PANICKED.notify_one();
        }));
    });
    enable_raw_mode()?;
    ENTERED.store(true, Ordering::SeqCst);
    // The flag tells Shift+Enter from Enter. A terminal without it ignores it, so no answer is waited for.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    queue!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, EnableFocusChange, keys)?;
    capture_mouse(mouse)
}

pub fn capture_mouse(on: bool) -> io::Result<()> {
    execute!(io::stdout(), Print(if on { MOUSE_ON } else { MOUSE_OFF }))
}

pub fn is_entered() -> bool {
    ENTERED.load(Ordering::SeqCst)
}

/// Errors are ignored, since the terminal may be gone.
pub fn restore() {
    if ENTERED.swap(false, Ordering::SeqCst) {
        let mut out = io::stdout();
        let _ = queue!(out, EndSynchronizedUpdate, Print(MOUSE_OFF), PopKeyboardEnhancementFlags);
        let _ = queue!(out, DisableFocusChange, DisableBracketedPaste, LeaveAlternateScreen, Show);
        let _ = out.flush();
        let _ = disable_raw_mode();
    }
}
