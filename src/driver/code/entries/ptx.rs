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
