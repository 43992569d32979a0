//! What surrounds every operation: the GIL, and the order of streams.

use std::ptr::with_exposed_provenance_mut;

use pyo3::Python;
use warpline::Device;

use crate::array::Array;
use crate::card::CallersContext;
use crate::error::{Result, invalid};
use crate::loans;

/// Runs `work` on these arrays without the GIL. On a card it takes its place in their owners'
/// streams, and the arrays stay alive until it has finished.
pub fn run<R: Send>(
    py: Python<'_>,
    arrays: &[&Array],
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let on_cards = Vec::from_iter(arrays.iter().copied().filter(|it| it.ordinal().is_some()));
    let Some(card) = on_cards.first().map(|array| &array.device) else {
        return py.detach(work);
    };
    if let Some(other) = on_cards.iter().find(|array| array.device != *card) {
        return Err(invalid(format!("the arrays are on both {card} and {}", other.device)));
    }
    loans::settle(py);
    py.detach(|| in_order(card, &on_cards, work))
}

fn in_order<R>(card: &Device, arrays: &[&Array], work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _context = CallersContext::save();
    let mut streams = Vec::from_iter(arrays.iter().filter_map(|array| array.stream));
    streams.dedup();
    for &stream in &streams {
        // SAFETY: it is current on this card for an array's library, which keeps it during the call.
        unsafe { card.wait_for_raw_stream(with_exposed_provenance_mut(stream)) }?;
    }
    // Even work that fails may have enqueued something.
    let outcome = work();
    for &stream in &streams {
        // SAFETY: as above.
        unsafe { card.hold_raw_stream(with_exposed_provenance_mut(stream)) }?;
    }
    let end = card.record_event()?;
    if arrays.iter().any(|array| array.is_awaited) {
        end.synchronize()?;
    } else {
        loans::keep_until(end, arrays.iter().map(|it| it.memory.clone()).collect());
    }
    loans::watch(card);
    outcome
}
