//! Which toolkits serve a card and its driver, and how to install their libraries.

use crate::Version;
use crate::error::{Result, ensure};

/// One of the toolkit's libraries, as pip has it.
pub(in crate::driver) struct Package {
    pub title: &'static str,
    /// Before CUDA 13 it has a suffix, such as `-cu12`.
    pip_name: &'static str,
    /// How far its major version is behind that of its toolkit.
    behind_toolkit: u32,
}

impl Package {
    pub const NVRTC: Self =
        Self { title: "NVRTC", pip_name: "nvidia-cuda-nvrtc", behind_toolkit: 0 };
    pub const CUBLAS: Self = Self { title: "cuBLAS", pip_name: "nvidia-cublas", behind_toolkit: 0 };
    pub const CUFFT: Self = Self { title: "cuFFT", pip_name: "nvidia-cufft", behind_toolkit: 1 };
    pub const CUSOLVER: Self =
        Self { title: "cuSOLVER", pip_name: "nvidia-cusolver", behind_toolkit: 1 };

    /// How to install it from that toolkit, or from one of the same major version.
    pub fn advice(&self, toolkit: Version) -> String {
        let Self { title, pip_name, behind_toolkit } = self;
        let requirement = match toolkit.major() {
            ..13 => format!("{pip_name}-cu{}", toolkit.major().max(11)),
            major => format!("\"{pip_name}=={}.*\"", major - behind_toolkit),
        };
        format!("install {title} from CUDA {toolkit} (pip install {requirement})")
    }
}

/// What decides which toolkits work.
#[derive(Clone, Copy)]
pub(in crate::driver) struct Machine {
    /// The card's compute capability.
    pub card: Version,
    /// The newest CUDA version that the driver supports.
    pub driver: Version,
}

impl Machine {
    /// Fails unless the maths libraries of that toolkit serve this card and driver.
    pub fn expect_library_of(&self, toolkit: Version) -> Result<()> {
        let (card, oldest) = (self.card, self.oldest_toolkit());
        ensure!(
            toolkit.major() <= self.toolkit_needed().major(),
            MissingLibrary,
            "CUDA {} is too new for this card or driver",
            toolkit.major()
        );
        ensure!(
            toolkit >= oldest,
            MissingLibrary,
            "it is too old for compute capability {card}, which came with CUDA {oldest}"
        );
        Ok(())
    }

    /// The newest toolkit that both the card and the driver can use.
    pub fn toolkit_needed(&self) -> Version {
        match self.card.arch() {
            ..50 => Version::new(11, 8),
            50..75 => Version::new(12, 9).min(self.driver),
            _ => self.driver,
        }
    }

    /// The first toolkit whose libraries have code for the card.
    fn oldest_toolkit(&self) -> Version {
        match self.card.arch() {
            ..80 => Version::new(10, 0),
            80 => Version::new(11, 0),
            86 => Version::new(11, 1),
            87 => Version::new(11, 4),
            89 | 90 => Version::new(11, 8),
            100 | 101 | 120 => Version::new(12, 8),
            103 | 121 => Version::new(12, 9),
            _ => Version::new(13, 0),
        }
    }
}
