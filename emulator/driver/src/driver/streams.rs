//! Streams and events.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::{current_card, export, set};
use crate::control::Resource;
use crate::faults::expect_context;
use crate::memory::Reservation;
use crate::queue::{Command, Mark, Queue};
use crate::status::{Result, ensure, failure};

const STREAM_BYTES: usize = 256 << 10;

pub struct Stream {
    pub queue: Arc<Queue>,
    _reserved: Reservation,
}

/// The queue of a stream that is of the current context.
pub fn queue_of(stream: Option<&Stream>) -> Result<&Arc<Queue>> {
    let stream = stream.ok_or_else(|| failure!(InvalidHandle, "the default stream"))?;
    super::capture::expect_uncaptured(stream)?;
    let queue = &stream.queue;
    ensure!(queue.card == current_card()?, InvalidHandle, "the stream is another card's");
    Ok(queue)
}

struct Event {
    card: usize,
    recorded: Mutex<Option<(Mark, Arc<OnceLock<Instant>>)>>,
}

impl Event {
    fn mark(&self) -> Option<Mark> {
        self.recorded.lock().unwrap().as_ref().map(|(mark, _)| mark.clone())
    }

    fn time(&self) -> Result<Instant> {
        let recorded = self.recorded.lock().unwrap();
        let time = recorded.as_ref().and_then(|(_, time)| time.get().copied());
        time.ok_or_else(|| failure!(NotReady, "the event is not done"))
    }
}

/// Work that is asked about moves on by one command, so that polling ends.
fn query(mark: Option<Mark>) -> Result {
    match mark {
        Some(mark) if mark.is_done() => mark.wait(),
        Some(mark) => mark.advance().and(Err(failure!(NotReady, "work is pending"))),
        None => expect_context(),
    }
}

export! {
    fallible fn cuStreamCreate(handle: &mut *mut Stream, _flags: u32) {
        let card = current_card()?;
        let stream = Stream { _reserved: Reservation::new(card, STREAM_BYTES)?, queue: Queue::new(card) };
        Resource::Stream.created();
        set(handle, Box::into_raw(stream.into()))
    }

    reliable fn cuStreamDestroy_v2(stream: Box<Stream>) {
        stream.queue.abandon();
        Resource::Stream.destroyed();
        Ok(())
    }

    reliable fn cuStreamSynchronize(stream: Option<&Stream>) {
        queue_of(stream)?.end().wait()
    }

    reliable fn cuStreamQuery(stream: Option<&Stream>) {
        query(Some(queue_of(stream)?.end()))
    }

    fallible fn cuStreamWaitEvent(stream: Option<&Stream>, event: &Event, _flags: u32) {
        let queue = queue_of(stream)?;
        event.mark().map_or(Ok(()), |mark| queue.push(Command::Await(mark)))
    }

    fallible fn cuEventCreate(handle: &mut *mut Event, _flags: u32) {
        let event = Event { card: current_card()?, recorded: Mutex::default() };
        Resource::Event.created();
        set(handle, Box::into_raw(event.into()))
    }

    reliable fn cuEventDestroy_v2(_event: Box<Event>) {
        Resource::Event.destroyed();
        Ok(())
    }

    fallible fn cuEventRecord(event: &Event, stream: Option<&Stream>) {
        let (queue, time) = (queue_of(stream)?, Arc::new(OnceLock::new()));
        ensure!(event.card == queue.card, InvalidHandle, "the event is another card's");
        let clock = time.clone();
        queue.run_later(move || {
            clock.get_or_init(Instant::now);
            Ok(())
        })?;
        set(&mut *event.recorded.lock().unwrap(), Some((queue.end(), time)))
    }

    reliable fn cuEventSynchronize(event: &Event) {
        event.mark().map_or_else(expect_context, |mark| mark.wait())
    }

    reliable fn cuEventQuery(event: &Event) {
        query(event.mark())
    }

    fallible fn cuEventElapsedTime(milliseconds: &mut f32, start: &Event, end: &Event) {
        let (start, end) = (start.time()?, end.time()?);
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        set(milliseconds, 1e3 * seconds)
    }
}
