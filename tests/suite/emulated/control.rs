//! The functions of emulator/driver/src/control.rs.

use std::sync::LazyLock;

use libloading::Library;

/// # Safety
/// `F` is the type of the emulator's function `name`.
unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: warpline has loaded it already.
    static EMULATOR: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    *unsafe { EMULATOR.get(name) }.unwrap()
}

/// Has that allocation from now on fail, and all later ones. Says whether the last such order took
/// effect.
pub fn fail_allocation(number: usize) -> bool {
    // SAFETY: that is its type.
    unsafe { function::<extern "C" fn(usize) -> bool>("emulator_fail_allocation")(number) }
}

/// Like [`fail_allocation`], for one call of the driver.
pub fn fail_call(number: usize) -> bool {
    // SAFETY: that is its type.
    unsafe { function::<extern "C" fn(usize) -> bool>("emulator_fail_call")(number) }
}

/// How many blocks of memory, streams, events, modules and graphs exist.
pub fn held() -> [usize; 5] {
    let mut counts = [0; 5];
    // SAFETY: that is its type.
    unsafe { function::<extern "C" fn(&mut [usize; 5])>("emulator_held")(&mut counts) };
    counts
}

/// How many kernels have been launched. A graph counts as one.
pub fn launches() -> usize {
    // SAFETY: that is its type.
    unsafe { function::<extern "C" fn() -> usize>("emulator_launches")() }
}

/// The sides of a block of the last kernel that was launched.
pub fn last_block() -> [u32; 3] {
    let mut block = [0; 3];
    // SAFETY: that is its type.
    unsafe { function::<extern "C" fn(&mut [u32; 3])>("emulator_last_block")(&mut block) };
    block
}
