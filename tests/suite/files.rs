//! Folders, arrays and outputs.

use std::fs;

use brownian::image::ImageFormat;
use brownian::io::{self, Array, Contents, NpyWriter, Output};
use brownian::ndarray::{ArrayD, arr2, arr3};

use crate::support::{assert_mentions, noise, street};

/// Opens an array of format version 1 or 2, whose header holds these texts.
fn open_array(
    version: u8,
    [descr, fortran, shape]: [&str; 3],
    data: &[u8],
) -> brownian::Result<Array> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = &(header.len() as u32).to_le_bytes()[..2 * usize::from(version)];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat())
        .unwrap();
    let Contents::Array(array) = io::open_contents(&file)? else {
        panic!("an array was read as an image")
    };
    Ok(array)
}

fn open_npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> brownian::Result<ArrayD<f32>> {
    Ok(match open_array(1, [&format!("'{descr}'"), fortran, shape], data)? {
        Array::U8(array) => array.mapv(f32::from),
        Array::U16(array) => array.mapv(f32::from),
        Array::F32(array) => array,
    })
}

#[test]
fn arrays_of_every_number_type_byte_order_and_axis_order_hold_the_same_values() {
    let expected = arr3(&[[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]]).into_dyn();
    for (fortran, values) in [("False", [1, 2, 3, 4, 5, 6]), ("True", [1, 3, 5, 2, 4, 6u8])] {
        for kind in ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"] {
            let bits = |value: u8| match kind {
                "f2" => u64::from(
                    [0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600u16][value as usize - 1],
                ),
                "f4" => f32::from(value).to_bits().into(),
                "f8" => f64::from(value).to_bits(),
                _ => value.into(),
            };
            let size: usize = kind[1..].parse().unwrap();
            let little = values.map(|value| bits(value).to_le_bytes()[..size].to_vec());
            let big = values.map(|value| bits(value).to_be_bytes()[8 - size..].to_vec());
            for (descr, data) in [(format!("<{kind}"), little), (format!(">{kind}"), big)] {
                let found = open_npy(&descr, fortran, "(1, 3, 2)", &data.concat());
                assert_eq!(found.unwrap(), expected, "{descr}, {fortran}");
            }
        }
    }
    let mask = open_npy("|b1", "False", "(2, 1)", &[1, 0]).unwrap();
    assert_eq!(mask, arr2(&[[1.0], [0.0]]).into_dyn());
    assert_eq!(open_array(2, ["'|u1'", "False", "(2, 1)"], &[1, 2]).unwrap().shape(), [2, 1]);
}

#[test]
fn unusable_arrays_are_errors_that_say_why() {
    assert_mentions(open_npy("<c8", "False", "(1, 1, 1)", &[0; 8]).unwrap_err(), &["<c8", "uint8"]);
    assert_mentions(
        open_npy("|u1", "False", "(4,)", &[0; 4]).unwrap_err(),
        &["[4]", "(height, width, n)"],
    );
    assert_mentions(open_npy("|u1", "False", "(2, 2, 2)", &[0; 5]).unwrap_err(), &["cut short"]);
    assert_mentions(
        open_npy("|u1", "False", "(3, 480, 640)", &[]).unwrap_err(),
        &["640 layers", "last axis"],
    );
    assert_mentions(open_npy("|u1", "False", "(60000, 60000, 3)", &[]).unwrap_err(), &["limit"]);
    assert_mentions(open_npy("|u1", "Maybe", "(1, 1)", &[0]).unwrap_err(), &["header"]);
    assert_mentions(open_npy("|O", "False", "(1, 1)", &[0; 8]).unwrap_err(), &["uint8"]);
    let nested = "(".repeat(100);
    for (fields, mention) in [
        (["[('x', '<f4')]", "False", "(1, 1)"], "records"),
        (["'|u1'", "False", &nested], "header"),
        (["'|u1'", "False", &" ".repeat(70_000)], "header"),
    ] {
        assert_mentions(open_array(2, fields, &[0; 4]).unwrap_err(), &[mention]);
    }
}

#[test]
fn a_folder_gives_its_images_in_natural_order() {
    let folder = tempfile::tempdir().unwrap();
    assert_mentions(io::images_in(&folder).unwrap_err(), &["no image"]);
    for name in ["10.JPG", "9.png", "Thumbs.db", ".DS_Store", "._9.png", "notes.txt"] {
        fs::write(folder.path().join(name), "BM is how this note starts").unwrap();
    }
    for name in ["no extension", "9.png~", "9.png.bak", "10.JPG_original", "10.NEF", "11.png.part"]
    {
        street(8, 8).save_with_format(folder.path().join(name), ImageFormat::Tiff).unwrap();
    }
    fs::create_dir(folder.path().join("more.png")).unwrap();
    assert_eq!(
        io::images_in(&folder).unwrap(),
        ["9.png", "10.JPG", "no extension"].map(|name| folder.path().join(name))
    );
}

#[test]
fn an_unfinished_output_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    Output::create(&path).unwrap().append(&[0; 100_000]).unwrap();
    let mut short = NpyWriter::create(&path, &[3, 2, 1]).unwrap();
    short.append(noise(2, 2, 1, 0).view()).unwrap();
    assert_mentions(short.commit().unwrap_err(), &["lacks 2"]);
    assert_eq!(
        (fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()),
        (b"old".to_vec(), 1)
    );
}

#[test]
fn a_finished_output_that_cannot_take_its_name_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let mut output = Output::create(folder.path().join("out")).unwrap();
    output.append(b"hours of work").unwrap();
    fs::create_dir(folder.path().join("out")).unwrap();
    let message = output.commit().unwrap_err().to_string();
    assert_eq!(fs::read(message.split_once("kept as ").unwrap().1).unwrap(), b"hours of work");
}

#[cfg(unix)]
#[test]
fn outputs_go_through_links_and_keep_their_modes() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, target, plain] = ["link", "target", "plain"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("target", &link).unwrap();
    fs::write(&plain, "").unwrap();

    io::write(&link, b"first").unwrap();
    assert_eq!(mode(&target), mode(&plain));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    io::write(&link, b"second").unwrap();
    assert!(link.is_symlink());
    assert_eq!((fs::read(&target).unwrap(), mode(&target)), (b"second".to_vec(), 0o600));
}

#[test]
fn square_matrices_are_not_taken_for_triangles() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let open = |value: fn(usize, usize) -> usize| {
        let array = ArrayD::from_shape_fn(vec![2, 3, 3], |at| value(at[1], at[2]) as f32);
        io::save_npy(&file, array.view()).and_then(|()| io::open_matrices(&file))
    };
    assert_eq!(open(|row, column| row + column).unwrap().dim(), (2, 6));
    assert_eq!(open(|row, _| row).unwrap().dim(), (6, 3));
    assert_eq!(open(|_, _| 0).unwrap().dim(), (6, 3));
}
