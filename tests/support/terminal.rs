//! The real program in a pseudo-terminal, with an emulator that holds its screen.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{Project, eventually, program, wait_for};

pub struct Terminal {
    seen: Arc<Mutex<Seen>>,
    keyboard: Mutex<Box<dyn Write + Send>>,
    pty: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
}

struct Seen {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
}

impl Terminal {
    /// The size is columns by rows.
    pub fn start(project: &Project, args: &[&str], size: (u16, u16)) -> Self {
        Self::run(project, &program(), args, size)
    }

    /// Any program, such as a shell around tiller.
    pub fn run(project: &Project, program: &str, args: &[&str], (cols, rows): (u16, u16)) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&project.dir);
        command.env_clear();
        project.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new(Seen {
            emulator: vt100::Parser::new(side(rows), side(cols), 0),
            bytes: Vec::new(),
        }));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut seen = shared.lock().unwrap();
                seen.emulator.process(&buffer[..length]);
                seen.bytes.extend(&buffer[..length]);
            }
        });
        Self { seen, keyboard: Mutex::new(pair.master.take_writer().unwrap()), pty: pair.master, child }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().emulator.screen().clone()
    }

    pub fn text(&self) -> String {
        let screen = self.screen();
        screen
            .rows(0, screen.size().1.get())
            .map(|row| row.trim_end().to_owned())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Everything that the program wrote, escape codes included.
    pub fn raw(&self) -> String {
        self.raw_from(0)
    }

    /// What it wrote after its first [`Self::written`] bytes.
    pub fn raw_from(&self, start: usize) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes[start..]).into_owned()
    }

    pub fn written(&self) -> usize {
        self.seen.lock().unwrap().bytes.len()
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        assert!(
            eventually(|| self.text().contains(text)),
            "expected {text:?} on the screen:\n{}",
            self.text()
        );
    }

    #[track_caller]
    pub fn expect_gone(&self, text: &str) {
        assert!(eventually(|| !self.text().contains(text)), "expected {text:?} to go:\n{}", self.text());
    }

    /// Sends text or escape sequences as they are.
    pub fn send(&self, keys: &str) {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Presses a key by name, such as `enter`, `f2`, `ctrl+c` or `alt+enter`.
    pub fn press(&self, key: &str) {
        self.send(&sequence(key));
    }

    /// Types a line and sends it.
    /// Waits first, since a key that comes right after a question or after typing is no answer.
    pub fn answer(&self, key: &str) {
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.press(key);
    }

    pub fn enter(&self, line: &str) {
        self.send(line);
        self.press("enter");
    }

    pub fn paste(&self, text: &str) {
        self.send(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// Clicks on the start of this text, once it is on the screen.
    #[track_caller]
    pub fn click(&self, text: &str) {
        self.expect(text);
        let find = |(row, line): (usize, &str)| Some((line[..line.find(text)?].chars().count() + 1, row + 1));
        let (column, row) = self.text().lines().enumerate().find_map(find).unwrap();
        self.send(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"));
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.seen.lock().unwrap().emulator.screen_mut().set_size(side(rows), side(cols));
        self.resize_unseen(cols, rows);
    }

    /// Tells only the program, since the emulator cannot hold a wide character in one column.
    pub fn resize_unseen(&self, cols: u16, rows: u16) {
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_for("tiller to end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn side(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

fn sequence(key: &str) -> String {
    let named = match key {
        // The keypad's: a bare return between text that is sent at once would make it a paste.
        "enter" => "\x1b[57414u",
        "alt+enter" => "\x1b\r",
        "tab" => "\t",
        "space" => " ",
        "backspace" => "\x7f",
        // The unambiguous form: a bare escape byte would merge with the next key into Alt.
        "esc" => "\x1b[27u",
        "shift+tab" => "\x1b[Z",
        "up" => "\x1b[A",
        "down" => "\x1b[B",
        "right" => "\x1b[C",
        "left" => "\x1b[D",
        "home" => "\x1b[H",
        "end" => "\x1b[F",
        "pageup" => "\x1b[5~",
        "pagedown" => "\x1b[6~",
        "f1" => "\x1bOP",
        "f2" => "\x1bOQ",
        "f3" => "\x1bOR",
        _ => match key.split_once('+') {
            Some(("alt", key)) => return format!("\x1b{}", sequence(key)),
            Some(("ctrl", letter)) if letter.len() == 1 => {
                return char::from(letter.as_bytes()[0] & 0x1f).to_string();
            }
            _ if key.chars().count() == 1 => key,
            _ => panic!("no sequence is known for the key {key:?}"),
        },
    };
    named.to_owned()
}
