use ndarray::s;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![another_stream_reads_in_order_without_a_copy, a_panic_keeps_the_order];

const LEN: usize = 100_000;

fn another_stream_reads_in_order_without_a_copy(device: &Device) -> Result<()> {
    let (first, second, mut x) = (device.new_stream()?, device.new_stream()?, device.zeros(LEN)?);
    let mut results = Vec::new();
    for value in 1..4_i32 {
        x.fill(-value)?;
        assert_eq!(x.read_on(&first, |x| x.max())?, -value);
        x.fill(value)?;
        let (whole, part) = (x.raw_address(), x.slice(s![..;2])?);
        results.push(x.read_on(&first, |x| {
            assert_eq!((x.device(), x.raw_address()), (&first, whole));
            Ok(((&x * 2)?, part.read_on(&second, |part| &part + 1)?))
        })?);
    }
    x.fill(-1)?;
    drop(x);
    device.synchronize()?;
    for ((doubled, raised), value) in results.iter().zip(1..) {
        assert_eq!(doubled.to_vec()?, vec![2 * value; LEN]);
        assert_eq!(raised.to_vec()?, vec![value + 1; LEN / 2]);
    }
    let x = device.full(2, 4_u8)?;
    assert_eq!(x.read_on(device, |x| x.max())?, 4);
    if device.raw_context().is_some() {
        assert_error(
            x.read_on(&Device::cpu(), |x| x.max()),
            ErrorKind::DeviceMismatch,
            &["to_device"],
        );
    }
    Ok(())
}

fn a_panic_keeps_the_order(device: &Device) -> Result<()> {
    let (reader, mut x) = (device.new_stream()?, device.full(LEN, 1_u8)?);
    let mut copy = reader.zeros(LEN)?;
    let read = std::panic::AssertUnwindSafe(|| {
        x.read_on::<()>(&reader, |x| {
            copy.copy_from(&x)?;
            std::panic::resume_unwind(Box::new(()))
        })
    });
    assert!(std::panic::catch_unwind(read).is_err());
    x.fill(2)?;
    assert_eq!((x.min()?, copy.min()?, copy.max()?), (2, 1, 1));
    Ok(())
}
