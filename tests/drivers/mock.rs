//! Enough of `libcuda.so.1` to list one card. `WARPLINE_MOCK_DRIVER` holds the status of `cuInit`,
//! the driver's version, and the two parts of the card's compute capability.

fn setting(index: usize) -> i32 {
    let settings = std::env::var("WARPLINE_MOCK_DRIVER").unwrap();
    settings.split(' ').nth(index).unwrap().parse().unwrap()
}

macro_rules! answer {
    ($($name:ident($out:ident: $type:ty $(, $other:ident)*) = $value:expr;)*) => {$(
        // SAFETY: nothing else in this library has the name.
        #[unsafe(no_mangle)]
        extern "C" fn $name($out: &mut $type $(, $other: i32)*) -> i32 {
            *$out = $value;
            0
        }
    )*};
}

answer! {
    cuDriverGetVersion(version: i32) = setting(1);
    cuDeviceGetCount(count: i32) = 1;
    cuDeviceGet(card: i32, ordinal) = ordinal;
    cuDeviceGetName(name: [u8; 5], _length, _card) = *b"Mock\0";
    cuDeviceTotalMem_v2(bytes: usize, _card) = 1 << 30;
    cuDeviceGetAttribute(value: i32, attribute, _card) = match attribute {
        75 => setting(2),
        76 => setting(3),
        _ => 32,
    };
}

// SAFETY: nothing else in this library has the name.
#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> i32 {
    setting(0)
}
