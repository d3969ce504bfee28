//! Brownian's C interface. `include/brownian.h` is generated from it, and starts with the rules that
//! callers keep. Every `unsafe` block here rests on those.

mod allocations;
mod describe;
mod detect;
mod engine;
mod frame;
mod image;
mod logging;
mod status;

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_header_is_current() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let (path, mut header) = (folder.join("include/brownian.h"), Vec::new());
        cbindgen::Builder::new()
            .with_config(cbindgen::Config::from_root_or_default(folder))
            .with_src(folder.join("src/lib.rs"))
            .generate()
            .unwrap()
            .write(&mut header);
        if std::env::var_os("BROWNIAN_WRITE_HEADER").is_some() {
            std::fs::write(&path, &header).unwrap();
        }
        let committed = std::fs::read_to_string(path).unwrap().replace('\r', "");
        assert!(committed.as_bytes() == header, "run this test with BROWNIAN_WRITE_HEADER=1");
    }
}
