//! Specialises WGSL: puts constants in front of it, and writes out the loops that it marks.

use std::collections::HashMap;
use std::fmt::{Display, Write};

/// Ends the line `for (var NAME = FROM; NAME < TO; NAME++)`. The bounds are sums of the host's
/// numbers, literals, and the counters of such loops around it.
const UNROLLED: &str = " { // unrolled";

#[derive(Default)]
pub struct Wgsl {
    text: String,
    numbers: HashMap<String, usize>,
}

impl Wgsl {
    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    pub fn put(&mut self, name: &str, value: impl Display) {
        self.line(format_args!("const {name} = {value};"));
    }

    pub fn numbers<const N: usize>(&mut self, constants: [(&str, usize); N]) {
        for (name, value) in constants {
            self.put(name, format_args!("{value}u"));
            self.numbers.insert(name.into(), value);
        }
    }

    pub fn include(&mut self, shader: &str) {
        self.unroll(&Vec::from_iter(shader.lines()));
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn unroll(&mut self, mut lines: &[&str]) {
        while let Some(line) = lines.split_off_first() {
            let Some((indent, head)) =
                line.strip_suffix(UNROLLED).and_then(|head| head.split_once("for (var "))
            else {
                self.line(line);
                continue;
            };
            let [name, from, _, to, _] =
                Vec::from_iter(head.split(['=', ';', '<']).map(str::trim))[..]
            else {
                panic!("`{line}` cannot be unrolled")
            };
            let end = lines.iter().position(|line| line.strip_prefix(indent) == Some("}"));
            let body = lines.split_off(..=end.expect("a loop ends")).expect("within the lines");
            for value in self.sum(from)..self.sum(to) {
                self.line("{");
                self.numbers([(name, value)]);
                self.unroll(body);
            }
        }
    }

    fn sum(&self, terms: &str) -> usize {
        let value =
            |term: &str| term.trim_end_matches('u').parse().unwrap_or_else(|_| self.numbers[term]);
        terms.split(" + ").map(value).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_loops_are_written_out_and_others_stay() {
        let mut wgsl = Wgsl::default();
        wgsl.numbers([("N", 2)]);
        wgsl.include(
            "for (var k = 0u; k < N; k++) { // unrolled
  for (var l = k + 1u; l < N; l++) { // unrolled
    loop {
    }
  }
}",
        );
        assert_eq!(
            Vec::from_iter(wgsl.finish().split_whitespace()).join(" "),
            "const N = 2u; { const k = 0u; { const l = 1u; loop { } } } { const k = 1u; }"
        );
    }
}
