"""Small picture and DICOM files for the tests."""

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

RAMP = np.linspace(0, 4095, 24 * 32).round().astype(np.uint16).reshape(24, 32)
AXIAL = [1, 0, 0, 0, 1, 0]
CORONAL = [1, 0, 0, 0, 0, -1]

ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.ljpeg_encode(pixels, bitspersample=bits),
    uid.JPEGLSLossless: lambda pixels, bits: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", bitspersample=bits
    ),
    uid.HTJ2KLossless: lambda pixels, bits: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.JPEGExtended12Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12),
    uid.JPEGBaseline8Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, 100),
}


def chest_ct(seed=0, side=48):
    """Hounsfield units: a body at 40 with two lungs at -800 and a spine, in air, with noise."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    inside = [np.hypot(x, y - 0.6) < 0.12, np.hypot(abs(x) - 0.42, y) < 0.3, np.hypot(x, y) < 0.85]
    units = np.select(inside, [700, -800, 40], -1000)
    return (units + np.random.default_rng(seed).integers(-20, 21, units.shape)).astype(np.int16)


def noise(seed, shape=(24, 32)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def quarter_turn():
    """EXIF that asks for a quarter turn clockwise."""
    exif = Image.Exif()
    exif[274] = 6
    return exif


def cut_in_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    return path


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def dicom(path, pixels=RAMP, syntax=uid.ExplicitVRLittleEndian, **tags):
    """A radiograph, unless the tags say otherwise. With `pixels=None`, an object without pixels."""
    dataset = item(SOPClassUID=uid.ComputedRadiographyImageStorage, Modality="CR")
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[str(path)])
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    photometric = tags.pop("PhotometricInterpretation", "MONOCHROME2")
    if pixels is not None:
        bits = tags.pop("BitsStored", 8 * pixels.itemsize)
        dataset.set_pixel_data(
            pixels, photometric, min(bits, 8 * pixels.itemsize), generate_instance_uid=False
        )
        dataset.BitsStored = bits
        if syntax in ENCODERS:
            patterns = pixels.view(f"u{pixels.itemsize}") & (2**bits - 1)
            dataset.PixelData = encapsulate([bytes(ENCODERS[syntax](patterns, bits))])
        elif syntax == uid.RLELossless:
            dataset.compress(syntax, encoding_plugin="pydicom")
    dataset.update(tags)
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def ct_slice(path, z, pixels=None, **tags):
    """An axial slice at height `z`. By default every pixel is `z` Hounsfield units."""
    pixels = np.full((8, 8), z, np.int16) if pixels is None else pixels
    usual = {
        "Modality": "CT",
        "SeriesInstanceUID": "1.2",
        "ImageOrientationPatient": AXIAL,
        "ImagePositionPatient": [0, 0, z],
    }
    return dicom(path, pixels, **usual | tags)
