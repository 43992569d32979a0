//! Parallel work within cargo's job limit.

use std::sync::mpsc;
use std::thread;

use jobserver::Client;

use crate::Result;

/// Runs `job` on every item, as many at once as the jobserver allows; one at a time without it.
pub fn for_each<T: Sync>(
    jobserver: Option<Client>,
    items: &[T],
    job: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let Some(jobserver) = jobserver else {
        return items.iter().try_for_each(job);
    };
    // A slot is a token of the jobserver, or `None` for the one that this process came with.
    let (give_back, slots) = mpsc::channel();
    give_back.send(None)?;
    let granted = give_back.clone();
    let tokens = jobserver.into_helper_thread(move |token| {
        if let Ok(token) = token {
            granted.send(Some(token)).ok();
        }
    })?;
    thread::scope(|scope| {
        let (job, give_back, mut running) = (&job, &give_back, Vec::new());
        for item in items {
            tokens.request_token();
            let slot = slots.recv()?;
            running.push(scope.spawn(move || {
                let outcome = job(item);
                if slot.is_none() {
                    give_back.send(None).ok();
                }
                outcome
            }));
        }
        // This frees the tokens that were asked for and not needed.
        drop((tokens, slots));
        running.into_iter().try_for_each(|job| job.join().map_err(|_| "a job panicked")?)
    })
}
