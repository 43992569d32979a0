//! Streams, which run their work as late as they may: only once something waits for it.
//!
//! So work that lacks a wait for another stream runs before that stream's, and gets old data.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak, mpsc};

use crate::faults::{self, Thread, expect_context};
use crate::status::Result;

/// A real queue is finite too, and makes the host wait when it is full.
const DEPTH: u64 = 1024;

pub enum Command {
    Run(Thread, Box<dyn FnOnce() -> Result + Send>),
    /// The emulator's own bookkeeping, which runs with the command before it.
    Note(Box<dyn FnOnce() + Send>),
    Await(Mark),
}

pub struct Queue {
    pub card: usize,
    pending: Mutex<VecDeque<Command>>,
    /// Held by the thread that runs the next command.
    turn: Mutex<()>,
    enqueued: AtomicU64,
    finished: AtomicU64,
}

/// The first so many commands of a queue.
#[derive(Clone)]
pub struct Mark {
    queue: Arc<Queue>,
    commands: u64,
}

/// Destroyed streams stay here while they have work left.
static BUSY: Mutex<Vec<Arc<Queue>>> = Mutex::new(Vec::new());
static ALL: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

impl Queue {
    pub fn new(card: usize) -> Arc<Self> {
        let (pending, turn, enqueued, finished) = Default::default();
        let queue = Arc::new(Self { card, pending, turn, enqueued, finished });
        let mut all = ALL.lock().unwrap();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        queue
    }

    pub fn push(self: &Arc<Self>, command: Command) -> Result {
        let mut pending = self.pending.lock().unwrap();
        pending.push_back(command);
        let commands = (self.enqueued.fetch_add(1, SeqCst) + 1).saturating_sub(DEPTH);
        drop(pending);
        Mark { queue: self.clone(), commands }.finish()
    }

    pub fn run_later(self: &Arc<Self>, work: impl FnOnce() -> Result + Send + 'static) -> Result {
        self.push(Command::Run(Thread::current(), Box::new(work)))
    }

    /// Runs the work in its turn, and gives its fault to the caller alone.
    pub fn run_now(self: &Arc<Self>, work: impl FnOnce() -> Result + Send + 'static) -> Result {
        let (sender, outcome) = mpsc::channel();
        self.run_later(move || sender.send(work()).or(Ok(())))?;
        self.end().wait()?;
        outcome.recv().expect("the work has run")
    }

    pub fn note(&self, change: impl FnOnce() + Send + 'static) {
        let mut pending = self.pending.lock().unwrap();
        if self.finished.load(SeqCst) == self.enqueued.load(SeqCst) {
            return change();
        }
        pending.push_back(Command::Note(Box::new(change)));
        self.enqueued.fetch_add(1, SeqCst);
    }

    pub fn end(self: &Arc<Self>) -> Mark {
        Mark { queue: self.clone(), commands: self.enqueued.load(SeqCst) }
    }

    /// Keeps the work of a stream that is being destroyed.
    pub fn abandon(self: Arc<Self>) {
        let mut busy = BUSY.lock().unwrap();
        busy.push(self);
        busy.retain(|queue| !queue.end().is_done());
    }
}

pub fn finish_card(card: usize) -> Result {
    let all = Vec::from_iter(ALL.lock().unwrap().iter().filter_map(Weak::upgrade));
    // The newest first, since programs tend to work in the other order.
    all.iter().rev().filter(|queue| queue.card == card).try_for_each(|queue| queue.end().finish())
}

impl Mark {
    pub fn is_done(&self) -> bool {
        self.queue.finished.load(SeqCst) >= self.commands
    }

    pub fn finish(&self) -> Result {
        while !self.is_done() {
            self.advance()?;
        }
        expect_context()
    }

    /// [`finish`](Self::finish), which also reports a fault in this thread's work.
    pub fn wait(&self) -> Result {
        self.finish()?;
        let Some(fault) = faults::take() else { return Ok(()) };
        // After a fault, callers free the memory that queued work might use.
        finish_card(self.queue.card).and(Err(fault))
    }

    /// Runs one more of the commands that this mark depends on.
    pub fn advance(&self) -> Result {
        let turn = self.queue.turn.lock().unwrap();
        expect_context()?;
        if self.is_done() {
            return Ok(());
        }
        let mut pending = self.queue.pending.lock().unwrap();
        if let Some(Command::Await(earlier)) = pending.front()
            && !earlier.is_done()
        {
            let earlier = earlier.clone();
            drop((pending, turn));
            return earlier.advance();
        }
        let mut next = pending.pop_front();
        while let Some(command) = next {
            drop(pending);
            match command {
                Command::Run(owner, work) => work().or_else(|fault| faults::raise(owner, fault))?,
                Command::Note(change) => change(),
                Command::Await(_) => {}
            }
            pending = self.queue.pending.lock().unwrap();
            self.queue.finished.fetch_add(1, SeqCst);
            next = pending.pop_front_if(|command| matches!(command, Command::Note(_)));
        }
        Ok(())
    }
}
