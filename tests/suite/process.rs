//! Cases that need a process of their own: they end it, measure it, or change its environment.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};

const IN_CHILD: &str = "WARPLINE_TEST_CHILD";

thread_local! {
    /// The name of the case that this thread runs.
    pub static CASE: RefCell<String> = RefCell::default();
}

pub fn is_child() -> bool {
    std::env::var_os(IN_CHILD).is_some()
}

/// Runs the present case again in a new process, where it must pass.
pub fn rerun(variables: &[(&str, &str)]) -> Result<Output> {
    let mut child = Command::new(std::env::current_exe()?);
    child.args(["--exact", &CASE.with_borrow(String::clone), "--include-ignored"]);
    let output = child.env(IN_CHILD, "1").envs(variables.iter().copied()).output()?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let has_passed = output.status.success() && printed.contains("ok. 1 passed");
    ensure!(has_passed, "{} with {variables:?}\n{printed}{errors}", output.status);
    Ok(output)
}

/// Runs `body`, which is all that its case does, in a new process.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_child() { body() } else { rerun(variables).map(drop) }
}

/// A value for `WARPLINE_EMULATOR` with the present card and these settings. Only the emulator heeds it.
pub fn emulator_with(settings: &str) -> String {
    let present = std::env::var("WARPLINE_EMULATOR").unwrap_or_default();
    format!("{} {settings}", present.split(' ').next().unwrap_or_default())
}

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// What the process has allocated and not freed, whatever warpline's own statistics say.
pub fn heap_bytes() -> usize {
    HEAP_BYTES.load(Relaxed)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted(block: *mut u8, layout: Layout) -> *mut u8 {
    HEAP_BYTES.fetch_add(if block.is_null() { 0 } else { layout.size() }, Relaxed);
    block
}

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        counted(unsafe { System.alloc(layout) }, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        counted(unsafe { System.alloc_zeroed(layout) }, layout)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}
