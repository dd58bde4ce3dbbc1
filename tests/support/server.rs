//! A scripted model on loopback. It refuses the histories that real providers refuse.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::cache::{self, Cache};
use super::script::{Reply, Request, Usage};
use super::wire::Protocol;

type Model = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Server {
    /// Ends in `/v1`.
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Model>,
    otherwise: Option<Model>,
    pages: HashMap<String, Value>,
    requests: Vec<Arc<Request>>,
    billed: Vec<Usage>,
    faults: Vec<String>,
    last_prompt: String,
    /// Without it, a request reads whatever it shares with the one before.
    cache: Option<Cache>,
    charged: Vec<(Arc<Request>, Usage)>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), state: Arc::default() };
        server.page("/v1/models", json!({ "data": [{ "id": "scripted" }] }));
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                // Clients are killed and cancelled on purpose, so errors are no fault.
                thread::spawn(move || serve(stream, &state));
            }
        });
        server
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.then(move |_| reply.clone()));
    }

    /// Adds one step to the script, which decides when its request comes.
    pub fn then(&self, step: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state().script.push_back(Arc::new(step));
    }

    /// Answers whenever the script has run out.
    pub fn otherwise(&self, model: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state().otherwise = Some(Arc::new(model));
    }

    /// From now on it caches as the model's maker does, and refuses reasoning whose prompt has changed.
    pub fn simulate(&self, cache: Cache) {
        self.state().cache = Some(cache);
    }

    /// Ages the simulated cache.
    pub fn skip(&self, time: Duration) {
        self.state().cache.as_mut().unwrap().skip(time);
    }

    /// Each request that the simulated cache has seen, with its input.
    pub fn charged(&self) -> Vec<(Arc<Request>, Usage)> {
        self.state().charged.clone()
    }

    /// What a GET of this path answers.
    pub fn page(&self, path: &str, body: Value) {
        self.state().pages.insert(path.to_owned(), body);
    }

    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.state().requests.clone()
    }

    /// The requests so far, which it then forgets.
    pub fn take_requests(&self) -> Vec<Arc<Request>> {
        std::mem::take(&mut self.state().requests)
    }

    pub fn last(&self) -> Arc<Request> {
        self.state().requests.last().expect("no request came").clone()
    }

    pub fn billed(&self) -> Vec<Usage> {
        self.state().billed.clone()
    }

    pub fn steps_left(&self) -> usize {
        self.state().script.len()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let faults = std::mem::take(&mut self.state().faults);
        assert!(
            faults.is_empty() || thread::panicking(),
            "requests that a provider would refuse: {faults:#?}"
        );
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut request = read_request(&stream)?;
    let Some(protocol) = Protocol::at(&request.path) else {
        let page = state.lock().unwrap().pages.get(&request.path).map(Value::to_string);
        return respond(
            &mut stream,
            &page.map_or(Reply::error(404, "no such route"), |page| Reply::raw(200, &page)),
            &[],
        );
    };
    let model = protocol.read(&mut request).and_then(|()| {
        let mut state = state.lock().unwrap();
        if state.cache.is_some() {
            cache::check_seals(&request)?;
        }
        state
            .script
            .pop_front()
            .or(state.otherwise.clone())
            .ok_or("a request came after the script's end".to_owned())
    });
    let request = Arc::new(request);
    let input = state.lock().unwrap().receive(&request);
    let reply = match model {
        Ok(model) => model(&request),
        Err(fault) => {
            state.lock().unwrap().faults.push(fault.clone());
            Reply::error(400, &fault)
        }
    };
    let mut events = match reply.body {
        Some(_) => Vec::new(),
        None => protocol.stream(&reply, state.lock().unwrap().bill(&request, &reply, input)),
    };
    if input.is_some() && !reply.reasoning.is_empty() {
        let seal = format!("{:?}", cache::seal(&request));
        events = events.iter().map(|event| event.replace("\"sealed\"", &seal)).collect();
    }
    respond(&mut stream, &reply, &events)
}

impl State {
    /// Returns its input, if the cache is simulated. The cache has the prompt whatever becomes of the reply.
    fn receive(&mut self, request: &Arc<Request>) -> Option<Usage> {
        self.requests.push(request.clone());
        let input = self.cache.as_mut()?.charge(request);
        self.charged.push((request.clone(), input));
        Some(input)
    }

    fn bill(&mut self, request: &Request, reply: &Reply, input: Option<Usage>) -> Usage {
        let prompt = format!("{}{}{}", request.body["tools"], request.system, request.history());
        let cached =
            prompt.bytes().zip(self.last_prompt.bytes()).take_while(|(a, b)| a == b).count() as u64 / 4;
        let output = reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let counted = Usage {
            fresh: prompt.len() as u64 / 4 - cached,
            cache_read: cached,
            cache_write: 0,
            output: output as u64 / 4 + 1,
        };
        let counted = input.map_or(counted, |input| Usage { output: counted.output, ..input });
        self.last_prompt = prompt;
        self.billed.push(reply.usage.unwrap_or(counted));
        reply.usage.unwrap_or(counted)
    }
}

pub fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = head.next().and_then(|line| Some(line.split([' ', '?']).nth(1)?.to_owned()));
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let time = Instant::now();
    let mut raw = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut raw)?;
    let raw = String::from_utf8(raw).unwrap();
    // A client that was killed may have sent only a part of the head.
    let path = target
        .filter(|path| !raw.is_empty() || Protocol::at(path).is_none())
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Request { path, headers, time, ..Request::with_body(raw) })
}

pub fn respond(stream: &mut TcpStream, reply: &Reply, events: &[String]) -> io::Result<()> {
    let is_json = reply.body.as_ref().is_some_and(|body| body.starts_with(['{', '[']));
    let kind = if is_json { "application/json" } else { "text/event-stream" };
    let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let fixed = format!("content-type: {kind}\r\ntransfer-encoding: chunked\r\nconnection: close");
    stream.write_all(format!("HTTP/1.1 {} Scripted\r\n{headers}{fixed}\r\n\r\n", reply.status).as_bytes())?;
    for (sent, event) in reply.body.iter().chain(events).filter(|event| !event.is_empty()).enumerate() {
        if reply.cut_after == Some(sent) {
            return Ok(());
        }
        if reply.stall_after == Some(sent) {
            return stream.read(&mut [0]).map(drop);
        }
        stream.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes())?;
        thread::sleep(reply.pause);
    }
    stream.write_all(b"0\r\n\r\n")
}
