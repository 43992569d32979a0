//! The usual bugs of kernels get a message that says what and where, and their correct twins get none.

use ndarray::s;
use warpline::kernel::{
    Elementwise, In, IndexedElementwise, Launch, Module, Null, Opaque, Out, Source, Whole,
};
use warpline::{Device, ErrorKind};

use super::{each, run, run_after, with_settings};
use crate::support::*;

cases![
    a_read_before_an_array_names_its_file_line_thread_and_index,
    a_missing_guard_is_caught_although_the_pool_has_room,
    an_overrun_from_one_view_into_the_next_is_caught,
    a_null_argument_and_a_dropped_array_are_named,
    a_write_through_in_is_caught,
    a_misaligned_load_is_caught,
    an_overrun_of_a_shared_array_does_not_land_in_the_next,
    overruns_of_local_and_constant_arrays_are_caught,
    snippets_are_checked_too,
    unwritten_shared_memory_is_caught_where_it_matters,
    unwritten_local_memory_is_caught,
    unwritten_memory_that_changes_nothing_is_no_fault,
    races_in_shared_memory_are_caught,
    races_in_global_memory_are_caught,
    ordered_accesses_are_no_race,
    races_can_be_allowed,
    a_barrier_that_only_some_threads_reach_is_caught,
    threads_may_return_before_a_barrier,
    a_shuffle_from_an_absent_lane_is_caught,
    a_wait_for_a_later_block_is_an_error_and_no_hang,
    a_fault_fails_only_its_own_call,
];

#[track_caller]
fn assert_fault<T>(outcome: warpline::Result<T>, words: &[&str]) {
    assert_error(outcome, ErrorKind::ContextLost, words);
}

fn a_read_before_an_array_names_its_file_line_thread_and_index(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("blur.cu");
    let code = "__device__ float left(const float* x, int i) { return x[i - 1]; }
        template <int N> __global__ void blur(float* y, const float* x) {
          int i = threadIdx.x + 4 * (1 - threadIdx.y) + 8 * (1 - blockIdx.x);
          y[i] = N * left(x, i);
        }";
    std::fs::write(&file, code)?;
    let module = Module::compile(device, Source::from_file(&file)?)?;
    let (kernel, file) = (module.kernel::<(Out<f32>, In<f32>)>("blur<2>")?, file.display());
    let (mut y, x) = (device.zeros(16)?, device.zeros(256)?);
    // SAFETY: the emulator checks every access.
    let outcome = unsafe { kernel.launch(device, &Launch::new(2, (4, 2)), (&mut y, &x)) };
    let want = format!(
        "kernel `blur<2>` at {file}:1, called from {file}:4: thread (0, 1) of block 1 reads \
         argument 2 (In<f32>) at index -1, which is out of bounds: its length is 256"
    );
    assert_fault(outcome, &["the emulator found a fault", &want]);
    Ok(())
}

const FILL: &str = "__global__ void fill(int* y, int* z) { y[threadIdx.x] = 1; }";

fn a_missing_guard_is_caught_although_the_pool_has_room(device: &Device) -> Result<()> {
    let kernel = Module::compile(device, FILL)?.kernel::<(Out<i32>, Out<i32>)>("fill")?;
    // The first block is rounded up, and the second is a larger one that is used again.
    for (length, earlier) in [(50, 0), (1000, 1100)] {
        drop(device.zeros::<i32, _>(earlier)?);
        let (mut y, grid) = (device.zeros(length)?, Launch::new(1, length + 1));
        // SAFETY: the emulator checks every access.
        let outcome = unsafe { kernel.launch(device, &grid, (&mut y, Null)) };
        let deed =
            format!("thread {length} of block 0 writes argument 1 (Out<i32>) at index {length}");
        assert_fault(outcome, &[&deed, &format!("its length is {length}")]);
    }
    Ok(())
}

fn an_overrun_from_one_view_into_the_next_is_caught(device: &Device) -> Result<()> {
    let kernel = Module::compile(device, FILL)?.kernel::<(Out<i32>, Out<i32>)>("fill")?;
    let both = device.zeros::<i32, _>(20)?;
    // SAFETY: the views are the halves of an array that outlives them, and the emulator checks the rest.
    let outcome = unsafe {
        let half = |skipped| device.view_raw_mut::<i32, _>(both.raw_address() + skipped, 10);
        kernel.launch(device, &Launch::new(1, 11), (&mut half(0)?, &mut half(40)?))
    };
    assert_fault(outcome, &["argument 1 (Out<i32>) at index 10", "its length is 10"]);
    assert_eq!(both.slice(s![10..])?.to_vec()?, [0; 10]);
    Ok(())
}

fn a_null_argument_and_a_dropped_array_are_named(device: &Device) -> Result<()> {
    let code = "__global__ void put(int* y, unsigned long long z) { *(z ? (int*)z : y + 3) = 1; }";
    let code = format!("{code} {FILL}");
    let (module, grid) = (Module::compile(device, code)?, Launch::new(1, 1));
    let dropped = device.zeros::<i32, _>(9)?.raw_address();
    // SAFETY: the emulator checks every access.
    unsafe {
        let null =
            module.kernel::<(Out<i32>, Out<i32>)>("fill")?.launch(device, &grid, (Null, Null));
        assert_fault(null, &["argument 1 (Out<i32>) at index 0, but that argument is null"]);
        let stale = module.kernel::<(Out<i32>, u64)>("put")?.launch(device, &grid, (Null, dropped));
        assert_fault(stale, &["writes an array at byte 0, but that array has been dropped"]);
    }
    Ok(())
}

fn a_write_through_in_is_caught(device: &Device) -> Result<()> {
    let words = ["thread 5 of block 0 writes argument 2 (In<i32>) at index 5, which is read-only"];
    assert_fault(run(device, "if (i == 5) const_cast<int*>(x)[i] = 7"), &words);
    Ok(())
}

fn a_misaligned_load_is_caught(device: &Device) -> Result<()> {
    let words = ["reads 8 misaligned bytes in argument 2 (In<i32>) at index 1", "716"];
    assert_fault(run(device, "y[i] = *(const long long*)(x + 1) / 3"), &words);
    Ok(())
}

fn an_overrun_of_a_shared_array_does_not_land_in_the_next(device: &Device) -> Result<()> {
    let code = "__shared__ int a[64], b[64]; a[t] = x[t]; b[t] = n; __syncthreads();
        y[i] = a[t + 1] + b[t ^ 1]";
    let deed = ":3: thread 63 of block 0 reads shared `a` at byte 256, which is out of bounds";
    assert_fault(run(device, code), &[deed, "it has 256 bytes"]);
    let dynamic = run(device, "extern __shared__ int extra[]; extra[t] = n");
    assert_fault(dynamic, &["writes shared `extra` at byte 0", "it has 0 bytes"]);
    Ok(())
}

fn overruns_of_local_and_constant_arrays_are_caught(device: &Device) -> Result<()> {
    let code = "int own[8]; for (int k = 0; k < n / 10; ++k) own[k] = x[k]; y[i] = own[t % 8]";
    assert_fault(run(device, code), &["writes its local arrays at byte 32", "it has 32 bytes"]);
    let table = run_after(device, "__constant__ int table[3];", "y[i] = table[t]");
    assert_fault(table, &["thread 3 of block 0 reads `table` at byte 12", "it has 12 bytes"]);
    Ok(())
}

fn snippets_are_checked_too(device: &Device) -> Result<()> {
    let (mut y, x) = (device.zeros::<f32, _>(5)?, device.zeros::<f32, _>(5)?);
    let parameters = "float* y, const float* x";
    let next =
        IndexedElementwise::<(Out<f32>, In<f32>)>::new(device, parameters, "y[i] = x[i + 1]")?;
    // SAFETY: the emulator checks every access.
    unsafe {
        let words = ["at body:1: ", "argument 2 (In<f32>) at index 5", "its length is 5"];
        assert_fault(next.run((&mut y, &x)), &words);
        let table = Elementwise::<(Out<f32>, Whole<f32>)>::new(device, "y, x", "y = x[x.size]")?;
        assert_fault(table.run((&mut y, &x)), &["at body:1: ", "at byte 20", "it has 20 bytes"]);
    }
    Ok(())
}

fn unwritten_shared_memory_is_caught_where_it_matters(device: &Device) -> Result<()> {
    let half = "__shared__ int s[64]; if (t < 40) s[t] = t; __syncthreads();\n";
    let source = "comes from unwritten memory: shared `s` at byte 160, read at ";
    for (rest, deed) in [
        (
            "int v = s[t];\ny[i] = max(v, 5)",
            ":4: thread 40 of block 0 sets argument 1 (Out<i32>) at index 40",
        ),
        ("if (s[t]) y[i] = x[t]", "thread 40 of block 0 branches on"),
        ("y[i] = x[s[t] & 63]", "thread 40 of block 0 computes an address from"),
    ] {
        assert_fault(run(device, &format!("{half}{rest}")), &[deed, source]);
    }
    let histogram =
        "__shared__ int bins[4]; atomicAdd(bins + t % 4, 1); __syncthreads(); y[i] = bins[0]";
    assert_fault(run(device, histogram), &["unwritten memory: shared `bins` at byte 0"]);
    Ok(())
}

fn unwritten_local_memory_is_caught(device: &Device) -> Result<()> {
    let array = "int own[64]; for (int k = 0; k < n / 2; ++k) own[k] = x[k]; y[i] = own[t]";
    assert_fault(
        run(device, array),
        &["thread 50 ", "unwritten memory: its local arrays at byte 200"],
    );
    let sum = "float sum;\n#pragma unroll 1\nfor (int k = 0; k <= t; ++k) sum += x[k];\ny[i] = sum";
    assert_fault(run(device, sum), &["unwritten memory: a local variable"]);
    Ok(())
}

fn unwritten_memory_that_changes_nothing_is_no_fault(device: &Device) -> Result<()> {
    // Only the low byte of each word is written, and the last 24 threads throw their sums away.
    let code = "__shared__ int s[64], r[64]; if (t < 40) *(char*)(s + t) = t; __syncthreads();
        r[t] = s[t] + 1; __syncthreads(); int v = *(volatile int*)(r + t);
        y[i] = (t < n - 60) * (v & 255)";
    assert_eq!(run(device, code)?, each(|i| if i % 64 < 40 { i % 64 + 1 } else { 0 }));

    let code = "struct alignas(8) Padded { char tag; int value; };
        __global__ void make(Padded* y) {
          __shared__ Padded s[32]; int t = threadIdx.x; s[t].tag = 1; s[t].value = t; __syncthreads();
          *(long long*)(y + t) = *(long long*)(s + 31 - t);
        }";
    let kernel = Module::compile(device, code)?.kernel::<(Out<Opaque<u64>>,)>("make")?;
    let mut y = device.zeros::<Opaque<u64>, _>(32)?;
    // SAFETY: each thread has one element.
    unsafe { kernel.launch(device, &Launch::new(1, 32), (&mut y,)) }?;
    assert_eq!(bytemuck::cast::<_, u64>(y.to_vec()?[0]) >> 32, 31);
    Ok(())
}

fn races_in_shared_memory_are_caught(device: &Device) -> Result<()> {
    let warps = "__shared__ int s[64]; s[t] = t + 1; __syncthreads();\ny[i] = s[t ^ 32];\ns[t] = n";
    let deed =
        ":3: thread 32 of block 0 reads shared `s` at byte 0, which is a race: thread 0 of block 0";
    assert_fault(run(device, warps), &[deed, ":4, and no __syncthreads lies between them"]);
    let lanes = run(device, "__shared__ int s[64]; s[t] = t; y[i] = s[t ^ 1]");
    assert_fault(lanes, &["a race: thread 1 of block 0 writes it", "no __syncwarp"]);
    Ok(())
}

fn races_in_global_memory_are_caught(device: &Device) -> Result<()> {
    assert_fault(
        run(device, "y[0] += 1"),
        &["writes argument 1 (Out<i32>) at index 0, which is a race"],
    );
    let words = ["thread 0 of block 1 writes", "race: thread 0 of block 0 writes it", "no order"];
    assert_fault(run(device, "y[t] = i + 1"), &words);
    let in_place = "int v = y[(i + 1) % 128]; __syncthreads(); y[i] = v + 1";
    assert_fault(
        run(device, in_place),
        &["thread 63 of block 1 reads", "at index 0, which is a race"],
    );
    let early = run(device, "atomicAdd(y, 1); __syncthreads(); y[64 + i / 2] = y[0]");
    assert_fault(early, &["thread 0 of block 1 atomically updates", "which is a race"]);
    let unfenced = "if (t) return; y[i] = 5; if (atomicAdd(y + 1, 1)) y[2] = y[0] + y[64]";
    assert_fault(
        run(device, unfenced),
        &["reads argument 1 (Out<i32>) at index 0, which is a race"],
    );
    Ok(())
}

fn ordered_accesses_are_no_race(device: &Device) -> Result<()> {
    let barriers =
        "__shared__ int s[64]; s[t] = t; __syncwarp(); int next = s[t ^ 1]; __syncthreads();
        atomicAdd(s, 1); ((char*)y)[4 * i] = 1; ((char*)y)[4 * (i ^ 32) + 1] = 1; __syncthreads();
        y[i] += s[0] + next";
    assert_eq!(run(device, barriers)?, each(|i| 257 + 64 + ((i % 64) ^ 1)));

    // The programming guide's way to make any operation atomic.
    let by_swaps =
        "for (int seen = y[0], old; (old = atomicCAS(y, seen, seen + i)) != seen;) seen = old";
    assert_eq!(run(device, by_swaps)?[0], 127 * 64);

    // Flags that all raise, a total by the last block, and a sum under a lock.
    let code = "y[3] = 1; if (!y[6]) y[6] = 7;
        if (t == 0) { y[i] = 5; __threadfence(); if (atomicAdd(y + 1, 1)) y[2] = y[0] + y[64]; }
        while (atomicCAS(y + 4, 0, 1)) {}
        __threadfence(); y[5] += i; __threadfence(); atomicExch(y + 4, 0)";
    assert_eq!(run(device, code)?[..7], [5, 2, 10, 1, 0, 127 * 64, 7]);
    Ok(())
}

fn races_can_be_allowed(device: &Device) -> Result<()> {
    with_settings("allow-races", || {
        assert_eq!(run(device, "y[t] = i + 1")?[0], 65);
        assert_fault(run(device, "y[t] = x[i]"), &["index 100"]);
        Ok(())
    })
}

fn a_barrier_that_only_some_threads_reach_is_caught(device: &Device) -> Result<()> {
    let deed = ":2: thread 0 of block 0 waits at a barrier that only some threads reach: ";
    for (count, absent) in [(32, "thread 32 went around it"), (7, "thread 7 went around it")] {
        let skipped = format!("if (t < {count}) __syncthreads();\ny[i] = x[t]");
        assert_fault(run(device, &skipped), &[deed, absent]);
    }
    let halving = "__shared__ int s[64]; s[t] = t; __syncthreads();\n#pragma unroll 1
        for (int k = n / 3; k; k /= 2) if (t < k - 1) { s[t] += s[t + k - 1]; __syncthreads(); }";
    assert_fault(run(device, halving), &["only some threads reach: thread 32 went around it"]);
    let uneven =
        "int sum = 0; for (int k = t; k < n; k += 64) { __syncthreads(); sum += x[k]; } y[i] = sum";
    assert_fault(run(device, uneven), &["only some threads reach: thread 36 went around it"]);
    let two =
        "if (t < 32) { y[i] = 1; __syncthreads(); y[i] += x[t]; }\nelse y[i] = __syncthreads_or(n)";
    assert_fault(run(device, two), &[deed, "thread 32 waits at another"]);
    Ok(())
}

fn threads_may_return_before_a_barrier(device: &Device) -> Result<()> {
    let code = "__shared__ int s[64]; y[i] = -1; if (i >= n) return;
        for (int k = 0; k <= t % 3; ++k) { s[t] = k; __syncthreads(); y[i] += 1 + s[t]; }";
    assert_eq!(
        run(device, code)?,
        each(|i| if i < 100 { [0, 2, 5][i as usize % 64 % 3] } else { -1 })
    );
    Ok(())
}

fn a_shuffle_from_an_absent_lane_is_caught(device: &Device) -> Result<()> {
    let outcome = run(device, "if (t < 16) y[i] = __shfl_down_sync(0xffff, x[t], 8)");
    assert_fault(outcome, &["thread 8 of block 0 sets", "a lane that takes no part in a shuffle"]);
    Ok(())
}

fn a_wait_for_a_later_block_is_an_error_and_no_hang(device: &Device) -> Result<()> {
    let code = "if (t == 0) { atomicAdd(y, 1); while (*(volatile int*)y < 2) {} } __syncthreads()";
    assert_fault(run(device, code), &["waits for a value that no thread of its block will write"]);
    Ok(())
}

fn a_fault_fails_only_its_own_call(device: &Device) -> Result<()> {
    let kept = device.full(3, 7_u8)?;
    std::thread::scope(|scope| {
        let faulty =
            scope.spawn(|| (0..3).for_each(|_| assert_fault(run(device, "y[i] = x[i]"), &["100"])));
        while !faulty.is_finished() {
            assert_eq!((&kept + 1)?.to_vec()?, [8; 3]);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert_eq!(run(device, "y[i] = i")?, each(|i| i));
        Ok(())
    })
}
