//! Moves ordinary host memory at the speed of the bus, through a ring of pinned buffers.
//!
//! The driver copies such memory through buffers of its own, on one thread. Here several threads
//! share the copy between it and one buffer, while the card moves the other buffers. Only the
//! caller's thread uses the driver, where threads that meet lose about 100 µs.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::event::Event;
use super::pinned::PinnedBlock;
use super::stream::Stream;
use crate::Result;
use crate::host::workers;
use crate::pool::lock;

const MIB: usize = 1 << 20;

/// The bytes of a buffer, unless so many cards share the pinned memory that they must be smaller.
const LARGEST_BUFFER: usize = 16 * MIB;
const SMALLEST_BUFFER: usize = MIB;

/// In each ring.
const BUFFERS: usize = 4;

/// Each chunk costs calls of the driver, which outweigh the overlap that shorter ones give.
const SHORTEST_CHUNK: usize = 2 * MIB;

/// What one thread copies at a time.
const PIECE: usize = 64 << 10;

/// The most rings of one card, and the most bytes that all cards' rings pin together.
const MOST_RINGS: usize = 4;
const MOST_PINNED: usize = 256 * MIB;

/// Below this, waking other threads costs more than it saves.
const SMALLEST_TRANSFER: usize = MIB;

/// Pinning a byte costs as much as copying it several times, so a card's first transfers go
/// directly, up to this many bytes in all.
const BYTES_BEFORE_PINNING: usize = 64 * MIB;

/// Copies between some bytes of a transfer and the host memory at an address. The bytes start on a
/// multiple of 4 KiB.
pub(crate) type CopyPiece<'a> = &'a (dyn Fn(Range<usize>, u64) + Sync);

/// One card's rings. They are pinned as they are needed, and kept.
pub(super) struct Rings {
    buffer_bytes: usize,
    bytes_seen: AtomicUsize,
    stock: Mutex<Stock>,
}

struct Stock {
    idle: Vec<Ring>,
    yet_to_pin: usize,
}

struct Ring {
    block: PinnedBlock,
    /// For each buffer, the end of the card's last copy of it.
    copied: Vec<Event>,
    /// How often transfers have gone round it, up to a multiple of any buffer's chunks.
    laps: usize,
}

impl Rings {
    pub fn new(cards: usize) -> Self {
        let fitting = MOST_PINNED / (cards.next_power_of_two() * MOST_RINGS * BUFFERS);
        let buffer_bytes = fitting.clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
        let yet_to_pin = MOST_RINGS.min(MOST_PINNED / (cards * BUFFERS * buffer_bytes));
        Self {
            buffer_bytes,
            bytes_seen: AtomicUsize::new(0),
            stock: Mutex::new(Stock { idle: Vec::new(), yet_to_pin }),
        }
    }

    fn pay_for(&self, bytes: usize) -> bool {
        bytes >= SMALLEST_TRANSFER
            && self.bytes_seen.fetch_add(bytes, Relaxed).saturating_add(bytes)
                > BYTES_BEFORE_PINNING
    }

    /// Copying directly is faster than waiting for one.
    fn take(&self, stream: &Stream) -> Option<Ring> {
        let mut stock = lock(&self.stock);
        if let Some(ring) = stock.idle.pop() {
            return Some(ring);
        }
        stock.yet_to_pin = stock.yet_to_pin.checked_sub(1)?;
        drop(stock);
        let ring = PinnedBlock::new(stream.gpu, BUFFERS * self.buffer_bytes).and_then(|block| {
            let copied = (0..BUFFERS).map(|_| Event::for_ordering(stream.gpu));
            Ok(Ring { block, copied: copied.collect::<Result<_>>()?, laps: 0 })
        });
        ring.inspect_err(|error| log::debug!("{error}; copying directly")).ok()
    }
}

/// A ring, lent for one transfer.
pub(crate) struct Staging<'a> {
    stream: &'a Stream,
    ring: Ring,
    bytes: usize,
    /// Chunk `n` goes through buffer `n % BUFFERS`.
    chunk_bytes: usize,
}

impl Stream {
    /// A ring for a transfer of this size, if staging pays and one is free.
    pub fn staging(&self, bytes: usize) -> Option<Staging<'_>> {
        let rings = &self.spares.rings;
        let ring = rings.pay_for(bytes).then(|| rings.take(self))??;
        // Shorter chunks let a short transfer overlap its copies too.
        let chunk_bytes =
            (bytes / BUFFERS).next_power_of_two().max(SHORTEST_CHUNK).min(rings.buffer_bytes);
        Some(Staging { stream: self, ring, bytes, chunk_bytes })
    }
}

impl Staging<'_> {
    /// Uploads the bytes that `pack` puts into the buffers, and returns once it has packed all.
    ///
    /// # Safety
    /// `to` starts the transfer's bytes, writable on this queue, and `pack` does not panic.
    pub unsafe fn write(self, to: u64, pack: CopyPiece<'_>) -> Result<()> {
        let outcome = self.chunks().try_for_each(|chunk| {
            // SAFETY: the caller vouches for `pack`.
            unsafe { self.copy(chunk, pack) }?;
            // SAFETY: the chunk lies within `to`, and its mark guards the buffer until it is read.
            self.start(chunk, |buffer, at, bytes| unsafe {
                self.stream.start_write(to + at, buffer, bytes)
            })
        });
        self.finish(outcome)
    }

    /// Downloads, and has `unpack` empty the buffers. It waits for the queue.
    ///
    /// # Safety
    /// `from` starts the transfer's bytes, readable on this queue, and `unpack` does not panic.
    pub unsafe fn read(self, from: u64, unpack: CopyPiece<'_>) -> Result<()> {
        let fetch = |chunk| {
            // SAFETY: the chunk lies within `from`, and its mark guards the buffer until it is full.
            self.start(chunk, |buffer, at, bytes| unsafe {
                self.stream.start_read(buffer, from + at, bytes)
            })
        };
        let transfer = || {
            for (chunk, copied) in self.chunks().zip(&self.ring.copied) {
                // Another queue's upload may still be reading the buffer.
                copied.synchronize()?;
                fetch(chunk)?;
            }
            self.chunks().try_for_each(|chunk| {
                // SAFETY: the caller vouches for `unpack`.
                unsafe { self.copy(chunk, unpack) }.and_then(|()| fetch(chunk + BUFFERS))
            })
        };
        let outcome = transfer();
        self.finish(outcome)
    }

    fn chunks(&self) -> Range<usize> {
        0..self.bytes.div_ceil(self.chunk_bytes)
    }

    /// The card is slow to reach memory that a core still has in its cache, so short chunks move
    /// through their buffer from one lap to the next.
    fn buffer_of(&self, chunk: usize) -> u64 {
        let buffer_bytes = self.stream.spares.rings.buffer_bytes;
        let place = (self.ring.laps + chunk / BUFFERS) % (buffer_bytes / self.chunk_bytes);
        self.ring.block.address()
            + (chunk % BUFFERS * buffer_bytes + place * self.chunk_bytes) as u64
    }

    /// Has `enqueue` copy a chunk, given its buffer, offset and length, and marks that copy's end.
    fn start(&self, chunk: usize, enqueue: impl Fn(u64, u64, usize) -> Result<()>) -> Result<()> {
        let offset = chunk * self.chunk_bytes;
        if offset >= self.bytes {
            return Ok(());
        }
        enqueue(self.buffer_of(chunk), offset as u64, self.chunk_bytes.min(self.bytes - offset))?;
        self.ring.copied[chunk % BUFFERS].move_to_end_of(self.stream.raw)
    }

    /// Does the host's side of a chunk, once the card has finished with its buffer.
    ///
    /// # Safety
    /// `copy` does not panic.
    unsafe fn copy(&self, chunk: usize, copy: CopyPiece<'_>) -> Result<()> {
        self.ring.copied[chunk % BUFFERS].synchronize()?;
        let (first, buffer) = (chunk * self.chunk_bytes, self.buffer_of(chunk));
        let end = self.bytes.min(first + self.chunk_bytes);
        let copy_piece = |piece: usize| {
            let start = first + piece * PIECE;
            copy(start..end.min(start + PIECE), buffer + (piece * PIECE) as u64);
        };
        // SAFETY: the caller vouches for `copy`.
        unsafe { workers::share((end - first).div_ceil(PIECE), &copy_piece) };
        Ok(())
    }

    fn finish(mut self, outcome: Result<()>) -> Result<()> {
        self.ring.laps = (self.ring.laps + self.chunks().len().div_ceil(BUFFERS))
            % (LARGEST_BUFFER / SMALLEST_BUFFER);
        // After a failure a copy may be running that no event marks.
        let outcome = outcome.or_else(|error| self.stream.synchronize().and(Err(error)));
        lock(&self.stream.spares.rings.stock).idle.push(self.ring);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_cards_pins_at_most_256_mib() {
        for cards in 1..200 {
            let rings = Rings::new(cards);
            let count = lock(&rings.stock).yet_to_pin;
            assert!(cards * count * BUFFERS * rings.buffer_bytes <= 256 * MIB);
            assert!(count == MOST_RINGS || cards > 16);
        }
    }

    #[test]
    fn a_small_job_never_pins() {
        let rings = Rings::new(1);
        assert!((0..1000).all(|_| !rings.pay_for(MIB - 1)));
        assert!((0..3).all(|_| !rings.pay_for(20 * MIB)));
        assert!(rings.pay_for(20 * MIB) && !rings.pay_for(MIB - 1));
        assert!(Rings::new(1).pay_for(1024 * MIB));
    }
}
