//! Reads just the declarations of PTX.

use super::Entry;

pub(super) fn entries(text: &str) -> Option<Vec<Entry>> {
    let code = without_comments_and_strings(text);
    let entry = |declaration: &str| {
        let head = declaration.split(['{', ';']).next()?;
        let (name, rest) = head.split_once('(').unwrap_or((head, ")"));
        let parameters = rest.split_once(')')?.0.split(',').filter(|one| !one.trim().is_empty());
        Some(Entry {
            symbol: name.split_whitespace().next()?.to_owned(),
            parameter_sizes: parameters.map(parameter_size).collect::<Option<_>>()?,
        })
    };
    code.split(".entry").skip(1).map(entry).collect()
}

/// nvcc's PTX without its kernels but `name`. Variables and functions stay.
pub(crate) fn with_one_entry(text: &str, name: &str) -> String {
    const ENTRY: &str = ".visible .entry ";
    let mut parts = text.split(ENTRY);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if part.split('(').next() == Some(name) {
            kept.extend([ENTRY, part]);
            continue;
        }
        let mut depth = 0;
        let end = part.bytes().position(|byte| {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            byte == b'}' && depth == 0
        });
        kept.push_str(end.map_or("", |end| &part[end + 1..]));
    }
    kept
}

/// Of `.param .u64 name`, or of `.param .align 8 .b8 name[24]`.
fn parameter_size(parameter: &str) -> Option<usize> {
    let (scalar, count) = match parameter.split_once('[') {
        Some((scalar, count)) => (scalar, count.split(']').next()?.trim().parse().ok()?),
        None => (parameter, 1),
    };
    let bits = |word: &str| {
        word.split_whitespace().next()?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok()
    };
    (scalar.split('.').find_map(bits)? / 8).checked_mul(count)
}

/// The symbols of the `__device__` and `__constant__` variables that the compiler's PTX refers to.
pub(crate) fn variables_in_use(code: &[u8]) -> Vec<String> {
    let code = without_comments_and_strings(&String::from_utf8_lossy(code));
    let declared = code.lines().filter_map(|line| {
        let line = line.trim_start_matches(".visible ").trim_start_matches(".weak ");
        let rest = line.strip_prefix(".global ").or_else(|| line.strip_prefix(".const "))?;
        rest.split(['[', '=', ';']).next()?.split_whitespace().last()
    });
    let words = || code.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    // The compiler's own tables and strings never change.
    declared
        .filter(|symbol| !symbol.contains('$') && !symbol.starts_with("__"))
        .filter(|symbol| words().filter(|word| word == symbol).count() > 1)
        .map(str::to_owned)
        .collect()
}

fn without_comments_and_strings(mut text: &str) -> String {
    let mut code = String::new();
    while let Some(at) = text.find(['/', '"']) {
        code.push_str(&text[..at]);
        text = &text[at..];
        let pairs = [("//", "\n"), ("/*", "*/"), ("\"", "\"")];
        text = match pairs.into_iter().find(|(opening, _)| text.starts_with(opening)) {
            Some((opening, end)) => text[opening.len()..].split_once(end).unwrap_or_default().1,
            None => &text[1..],
        };
        code.push('\n');
    }
    code + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_entry_is_kept_with_what_lies_between_the_others() {
        let text = ".version 7.0\n.visible .entry a(.param .u8 x)\n{\n{\nmov {x, y};\n}\n}\n\
            .func f()\n{\n}\n.visible .entry ab()\n{\n}\n.global .u8 t[1] = {1};";
        let rest = "\n.func f()\n{\n}\n.visible .entry ab()\n{\n}\n.global .u8 t[1] = {1};";
        assert_eq!(with_one_entry(text, "ab"), format!(".version 7.0\n{rest}"));
        assert_eq!(with_one_entry(text, "a"), text.replace(".visible .entry ab()\n{\n}", ""));
    }

    #[test]
    fn entries_are_read_past_comments_and_attributes() {
        let text = ".version 7.0 // .entry a(\r\n.file 1 \"x.entry.cu\" /* .entry b( */\n\
            .visible .entry one(.param .u64 .ptr.global.align 4 f32, // x, y\n\
            .param .align 8 .b8 s[24], .param .u8 c) .maxntid 1, 1, 1 {}\n.entry none { f(1); }";
        let found = entries(text).unwrap();
        assert_eq!(found[0], Entry { symbol: "one".into(), parameter_sizes: vec![8, 24, 1] });
        assert_eq!(found[1..], [Entry { symbol: "none".into(), parameter_sizes: vec![] }]);
        assert!(entries(".entry cut(.param .u64 a").is_none());
    }
}
