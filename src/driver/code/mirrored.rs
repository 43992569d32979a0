//! Holds the structs and constants that Rust and the kernels both declare to one definition.
//!
//! The driver copies a launch's arguments as bytes, so nothing else would notice a field that has moved.

/// Lists what this file shares with each file of `cuda/`, and makes a test of that. The test needs
/// NVRTC but no GPU.
///
/// A struct names all its fields, and each must have the same offset and size in C. A constant or a
/// variant must have the same value. `as` gives C's spelling where that differs, and `"x..y"` is a run
/// of C's fields. Padding that C leaves implicit is `""`.
///
/// ```text
/// mirrored! {
///     "ops/rotate.cu" { Job as "Job<f32>" { source, step as "dx..dy" }, SIDE, Rule::Wrap as "WRAP" }
/// }
/// ```
macro_rules! mirrored {
    ($($file:literal { $($item:path $(as $c:literal)? $({ $($fields:tt)* })?),* $(,)? })*) => {
        #[test]
        #[ignore = "needs NVRTC"]
        fn mirrors_the_kernels() {
            $(
                let mut claims = $crate::driver::Claims::default();
                $(
                    let name = [$($c,)? stringify!($item)][0];
                    $crate::driver::mirrored!(@claim claims, name, $item, $({ $($fields)* })?);
                )*
                claims.check($file).unwrap_or_else(|error| panic!("{error}"));
            )*
        }
    };
    (@claim $claims:ident, $name:ident, $value:path,) => {
        $claims.value($name, $value as u64)
    };
    (@claim $claims:ident, $name:ident, $type:path, { $($field:ident $(as $c:literal)?),* $(,)? }) => {
        // This does not compile if the list lacks a field.
        let _ = |$type { $($field: _),* }: $type| ();
        $claims.value(&format!("sizeof({})", $name), size_of::<$type>() as u64);
        $(
            let (field, offset) = ([$($c,)? stringify!($field)][0], std::mem::offset_of!($type, $field));
            $claims.field($name, field, offset, |it: &$type| &it.$field);
        )*
    };
}
pub(crate) use mirrored;

#[cfg(test)]
pub(crate) use claims::Claims;

#[cfg(test)]
mod claims {
    use crate::Result;
    use crate::driver::code::embedded::{ALL, HEADERS};
    use crate::driver::code::{Unit, UserCompiler};

    /// What Rust believes, as C's `static_assert`s.
    #[derive(Default)]
    pub(crate) struct Claims(String);

    impl Claims {
        pub fn value(&mut self, expression: &str, value: u64) {
            let claim = format!("u64({expression}) == {value}ull");
            self.0 += &format!("static_assert({claim}, \"Rust has {expression} = {value}\");\n");
        }

        pub fn field<S, F>(&mut self, name: &str, field: &str, offset: usize, _: fn(&S) -> &F) {
            if field.is_empty() {
                return;
            }
            let (first, last) = field.split_once("..").unwrap_or((field, field));
            let [first, last] = [first, last].map(|it| format!("(({name}*)0)->{it}"));
            self.value(&format!("__INTADDR__(&{first})"), offset as u64);
            self.value(
                &format!("__INTADDR__(&{last}) + sizeof({last})"),
                (offset + size_of::<F>()) as u64,
            );
        }

        /// Compiles them after a file of `cuda/`, without its kernels.
        pub fn check(&self, file: &str) -> Result<()> {
            let modules = ALL.iter().map(|module| (module.file, module.source));
            let headers = &Vec::from_iter(HEADERS.iter().copied().chain(modules));
            let (text, flags) =
                (&format!("#include \"{file}\"\n{}", self.0), &["-DKERNELS_ON_REQUEST".into()]);
            let unit = Unit { file: "mirrored.cu", text, headers, flags, ..Unit::default() };
            UserCompiler::without_card(<[_]>::first)?.translate(&unit).map(drop)
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_wrong_name_offset_size_or_value_is_caught() {
        let holds = |claim: fn(&mut Claims)| {
            let mut claims = Claims::default();
            claim(&mut claims);
            claims.check("common.cuh").is_ok()
        };
        assert!(holds(|it| it.field("Plane<u8>", "row_stride", 8, |it: &i64| it)));
        assert!(holds(|it| it.field("Plane<u8>", "start..row_stride", 0, |it: &[u64; 2]| it)));
        assert!(!holds(|it| it.field("Plane<u8>", "row_step", 8, |it: &i64| it)));
        assert!(!holds(|it| it.field("Plane<u8>", "row_stride", 16, |it: &i64| it)));
        assert!(!holds(|it| it.field("Plane<u8>", "row_stride", 8, |it: &i32| it)));
        assert!(!holds(|it| it.value("WARP", 64)));
    }

    #[test]
    fn every_struct_that_says_it_is_a_kernels_is_listed() {
        for (path, text) in crate::driver::tests::files_in("src") {
            let listed = text.split_once("mirrored! {").map_or("", |it| it.1);
            let mut items =
                text.split("\n\n").filter(|it| it.contains("\n#[repr(C") && it.contains("cuda/"));
            let is_missing = |name: &&str| {
                ![" {", " as"].iter().any(|it| listed.contains(&format!("{name}{it}")))
            };
            let missing = items
                .find_map(|it| it.split("struct ").last()?.split(' ').next().filter(is_missing));
            assert_eq!(missing, None, "add it to `mirrored!` in {path:?}");
        }
    }
}
