//! The parts of CUDA C that users' kernels need and warpline's own do not.

use warpline::{Device, ErrorKind};

use super::{each, run, run_after};
use crate::process::{is_child, rerun};
use crate::support::*;

cases![
    printf_prints_as_c_does,
    a_failed_assert_gives_its_condition,
    halves_round_once,
    barriers_count_and_the_clock_runs,
    a_recent_card_has_its_own_instructions,
    packed_integers_and_bit_searches,
    variables_can_point_to_each_other,
    what_is_lacking_is_named_at_load,
];

fn printf_prints_as_c_does(device: &Device) -> Result<()> {
    if is_child() {
        let code = r#"if (i == 70) y[0] = printf("<%d|%5.2f|%s|%-4x|%lld|%c|%*u|%g|%.2s|100%%>\n",
            -i, x[3] / 2.0f, "text", 255, -1ll << 40, 'z', 3, 7, 1e-9, "abc")"#;
        assert_eq!(run(device, code)?[0], 9);
        return Ok(());
    }
    let printed = String::from_utf8(rerun(&[])?.stdout)?;
    assert!(
        printed.contains("<-70| 1.50|text|ff  |-1099511627776|z|  7|1e-09|ab|100%>\n"),
        "{printed}"
    );
    Ok(())
}

fn a_failed_assert_gives_its_condition(device: &Device) -> Result<()> {
    let words = [":3: thread 36 of block 1 fails the assertion `i < n`", "710"];
    assert_error(run(device, "assert(t < n);\nassert(i < n)"), ErrorKind::ContextLost, &words);
    Ok(())
}

fn halves_round_once(device: &Device) -> Result<()> {
    // Halves have 11 bits, so from 2,048 on they are even, and ties go to multiples of four.
    let code = "if (i) return; float odd = 2048 + x[1];
        y[0] = __half2float(__float2half(odd)); y[1] = __half2float(__float2half(odd + 2));
        y[2] = __half2float(__float2half_ru(odd)); y[3] = __half2float(__float2half_rd(-odd));
        y[4] = __half2int_rz(__int2half_rz(1000 * n));
        y[5] = __half2int_rn(__double2half(odd + 1e-9));
        y[6] = __half_as_ushort(__float2half(1000 * n))";
    let got = run_after(device, "#include <cuda_fp16.h>", code)?;
    assert_eq!(got[..7], [2048, 2052, 2050, -2050, 65504, 2050, 0x7c00]);
    Ok(())
}

fn barriers_count_and_the_clock_runs(device: &Device) -> Result<()> {
    let code = "long long start = clock64(); clock_t early = clock();
        y[i] = __syncthreads_count(i < n) + 100 * __syncthreads_and(i < n) + 1000 * __syncthreads_or(i == 99);
        if (clock64() <= start || clock() <= early) y[i] = -1";
    assert_eq!(run(device, code)?, each(|i| if i < 64 { 164 } else { 1036 }));
    Ok(())
}

fn a_recent_card_has_its_own_instructions(device: &Device) -> Result<()> {
    let preamble = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n__device__ double total; __device__ half small;";
    let code = "atomicAdd(&total, 0.25); atomicAdd(&small, __float2half(2)); __threadfence();
        int sum = __reduce_add_sync(~0u, t), same = __match_any_sync(~0u, t / 4);
        if (t % 2) { y[i] = 1; __syncwarp(); } else { __syncwarp(); y[i + 1] = 0; }
        __syncthreads();
        if (i != 127) return;
        half2 pair = __floats2half2_rn(x[3], x[5]), result = __hfma2(pair, pair, __hneg2(pair));
        y[64] = atomicAdd(&total, 0.0); y[65] = __half2int_rn(atomicAdd(&small, __float2half(0)));
        y[66] = sum; y[67] = same; y[68] = __low2float(result); y[69] = __high2float(result);
        y[70] = __hlt(pair.x, pair.y) + 10 * __hbgt2(result, pair) + 100 * __hisnan(hsqrt(__hneg(pair.x)));
        y[71] = __bfloat162float(__hmul(__float2bfloat16(x[17]), __float2bfloat16(x[19])))";
    let outcome = run_after(device, preamble, code);
    if device.info().compute_capability().is_some_and(|it| it.major() == 3) {
        assert_error(outcome, ErrorKind::Compile, &["atomicAdd"]);
        return Ok(());
    }
    assert_eq!(outcome?[64..72], [32, 256, 1520, 0xf << 28, 6, 20, 111, 324]);
    Ok(())
}

fn packed_integers_and_bit_searches(device: &Device) -> Result<()> {
    let code = "if (i) return; unsigned a = 0x01ff7f10 + x[0], b = 0x02017f20;
        y[0] = __vadd4(a, b); y[1] = __vaddus4(a, b); y[2] = __vaddss4(a, b); y[3] = __vsadu4(a, b);
        y[4] = __vcmpeq4(a, b); y[5] = __vmaxs2(a, b); y[6] = __vavgu4(a, b);
        y[7] = __fns(a, 5, 2); y[8] = __fns(a, 15, -8)";
    let want = [0x0300_fe30, 0x03ff_fe30, 0x0300_7f30, 271, 0xff00, 0x0201_7f20, 0x0280_7f18, 9, 4];
    assert_eq!(run(device, code)?[..9], want);
    Ok(())
}

fn variables_can_point_to_each_other(device: &Device) -> Result<()> {
    let preamble = "__device__ int table[3] = {4, 5, 6}; __device__ int* rest = table + 1;
        __device__ __noinline__ int at(int k) { return rest[k]; }";
    assert_eq!(run_after(device, preamble, "y[i] = at(t % 2)")?, each(|i| 5 + i % 2));
    Ok(())
}

fn what_is_lacking_is_named_at_load(device: &Device) -> Result<()> {
    let recursive = "__device__ int fib(int k) { return k < 2 ? k : fib(k - 1) + fib(k - 2); }";
    for (preamble, code, lack) in [
        (recursive, "y[i] = fib(t)", "lacks recursion, as of `fib`"),
        ("", "*(void**)y = malloc(n)", ":2: the emulator lacks the function `malloc`"),
        ("", r#"asm volatile("bar.sync 1, 32;")"#, "the emulator lacks"),
        ("", "(*(void (**)())y)()", "the emulator lacks"),
        ("", r#"asm volatile("pmevent 1;")"#, ":2: the emulator lacks the instruction `pmevent`"),
    ] {
        let words = ["compile: ", "kernel `planted` at ", lack];
        assert_error(run_after(device, preamble, code), ErrorKind::Driver, &words);
    }
    Ok(())
}
