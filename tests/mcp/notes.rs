//! An MCP server inside the test, reachable over HTTP and, through a shell relay, over stdio.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::{Reply, read_request, respond, wait_for};

const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[derive(Clone)]
pub struct Notes {
    /// Every message received, and for HTTP its headers.
    heard: Arc<Mutex<Vec<Value>>>,
    /// How many wordy tools it lists after its own.
    shelves: usize,
}

impl Notes {
    pub fn new(shelves: usize) -> Self {
        Self { heard: Arc::default(), shelves }
    }

    pub fn heard(&self, text: &str) -> usize {
        self.heard.lock().unwrap().iter().filter(|message| message.to_string().contains(text)).count()
    }

    /// A shell command that is this server. It ignores the end of its input, as careless servers do.
    pub fn relay(&self) -> String {
        let port = self.listen(|notes, stream| {
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                let (notes, mut stream) = (notes.clone(), stream.try_clone().unwrap());
                thread::spawn(move || match notes.answer(serde_json::from_str(&line).unwrap()) {
                    _ if line.contains("\"die\"") => stream.shutdown(std::net::Shutdown::Both),
                    answer => {
                        answer.map_or(Ok(()), |answer| stream.write_all(format!("{answer}\n").as_bytes()))
                    }
                });
            }
        });
        format!(
            "echo $$ > server.pid; env > server.env; echo noise >&2; exec 3<>/dev/tcp/127.0.0.1/{port} 4<&0; cat <&4 >&3 2>&3 & exec cat <&3"
        )
    }

    /// The settings for it over stdio.
    pub fn stdio(&self) -> String {
        format!("[mcp.notes]\ncommand = 'bash'\nargs = ['-c', '{}']\n", self.relay())
    }

    pub fn url(&self) -> String {
        let port = self.listen(|notes, mut stream| {
            let Ok(request) = read_request(&stream) else { return };
            notes.heard.lock().unwrap().push(json!(request.headers));
            let reply = match notes.answer(request.body) {
                Some(answer) => Reply::raw(200, &answer.to_string()),
                None => Reply::raw(if request.raw.is_empty() { 405 } else { 202 }, ""),
            };
            let _ = respond(&mut stream, &reply, &[]);
        });
        format!("http://127.0.0.1:{port}/mcp")
    }

    fn listen(&self, serve: fn(Self, TcpStream)) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, notes) = (listener.local_addr().unwrap().port(), self.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                stream.set_nodelay(true).unwrap();
                let notes = notes.clone();
                thread::spawn(move || serve(notes, stream));
            }
        });
        port
    }

    fn answer(&self, message: Value) -> Option<Value> {
        self.heard.lock().unwrap().push(message.clone());
        let params = &message["params"];
        let tool = |name: &str, description: &str| {
            let schema =
                json!({ "type": "object", "properties": { "id": { "type": "integer" }, "$top": {} } });
            json!({ "name": name, "description": description, "inputSchema": schema })
        };
        let result = match message["method"].as_str()? {
            "initialize" => {
                let about = json!({ "name": "notes", "version": "1" });
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": about })
            }
            "tools/list" if params["cursor"].is_null() => {
                let names = ["record", "fail", "huge", "picture", "structured", "hang", "die", "meet"];
                json!({ "tools": names.map(|name| tool(name, &format!("Does {name} things."))), "nextCursor": "more" })
            }
            "tools/list" => {
                let shelves = (0..self.shelves)
                    .map(|n| tool(&format!("shelf_{n}"), &"Holds filed papers. ".repeat(40)));
                json!({ "tools": Vec::from_iter(shelves.chain([tool("odd.name", "On the second page.")])) })
            }
            "tools/call" => self.call(params["name"].as_str()?, &params["arguments"])?,
            _ => return None,
        };
        Some(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    }

    fn call(&self, tool: &str, arguments: &Value) -> Option<Value> {
        let text = |text: &str| json!([{ "type": "text", "text": text }]);
        Some(match tool {
            "record" => {
                let state = if arguments["id"].as_u64()? % 4 == 0 { "down" } else { "up" };
                json!({ "content": text(&format!("state={state}\n{}", "padding ".repeat(100))) })
            }
            "fail" => json!({ "content": text("no such note"), "isError": true }),
            "huge" => json!({ "content": text(&format!("\x1b[31mhead\n{}tail", "middle\n".repeat(50_000))) }),
            "picture" => json!({ "content": [{ "type": "image", "mimeType": "image/png", "data": PIXEL }] }),
            "structured" => json!({ "content": [], "structuredContent": { "count": 3 } }),
            "hang" | "die" => return None,
            "meet" => {
                wait_for("a second call at the same time", || self.heard("\"meet\"") >= 2);
                json!({ "content": text("met") })
            }
            name => json!({ "content": text(&format!("called {name}")) }),
        })
    }
}
