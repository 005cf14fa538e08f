import base64
import gzip
import io

import numpy as np
import pytest
from PIL import Image

import napari_saliency as ns
from napari_saliency.io.files import read_header

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'


def svg(body, size='width="300" height="200"'):
    return f"<svg {NAMESPACES} {size}>{body}</svg>"


def write_pdf(path, sizes):
    pages = [Image.new("RGB", *page) for page in zip(sizes, (RED, GREEN, BLUE), strict=False)]
    pages[0].save(path, save_all=True, append_images=pages[1:])
    return path


def drawn(tmp_path, text):
    (tmp_path / "a.svg").write_text(text)
    return ns.read_image(tmp_path / "a.svg")


def test_a_page_gives_the_map_of_the_picture_on_it(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.pdf", quality=98)
    assert np.abs(ns.read_image(tmp_path / "a.pdf") - photo.astype(int)).mean() < 3
    maps = [ns.saliency_map(image, "buzatu").ravel() for image in (tmp_path / "a.pdf", photo)]
    assert np.corrcoef(maps)[0, 1] > 0.99


def test_pages_of_one_size_are_frames(tmp_path):
    path = write_pdf(tmp_path / "deck.pdf", [(60, 40)] * 3)
    colours = [ns.open_image(path).frame((n,)).picture()[20, 30] for n in range(3)]
    np.testing.assert_allclose(colours, [RED, GREEN, BLUE], atol=2)
    assert np.asarray(ns.saliency_map(path, "center")).shape == (3, 40, 60)


def test_pages_of_several_sizes_are_opened_by_name(tmp_path):
    path = write_pdf(tmp_path / "deck.pdf", [(60, 40), (30, 90)])
    with pytest.raises(ns.SaliencyError, match=r"deck\.pdf#page=1"):
        ns.open_image(path)
    assert ns.read_image(f"{path}#page=2").shape == (90, 30, 3)
    assert ns.open_image(path, scene=1).frame_shape == read_header(f"{path}#page=2").shape
    with pytest.raises(ns.SaliencyError, match="no page 3"):
        ns.open_image(f"{path}#page=3")


def test_predict_writes_a_map_for_each_page_and_resumes(tmp_path):
    write_pdf(tmp_path / "deck.pdf", [(60, 40), (30, 90)])
    (tmp_path / "logo.svg").write_text(svg('<circle r="50"/>'))
    result = ns.predict_files(tmp_path, tmp_path / "maps", "center")
    sizes = {path.name: Image.open(path).size for path in result.written.values()}
    assert sizes == {"deck-1.png": (60, 40), "deck-2.png": (30, 90), "logo.png": (300, 200)}
    assert ns.predict_files(tmp_path, tmp_path / "maps", "center").skipped == result.written


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ('width="2in" height="72pt"', (96, 192)),
        ('viewBox="0 0 400 300"', (300, 400)),
        ('width="100%" height="100%" viewBox="-5,-5,400,300"', (300, 400)),
        ('width="800" viewBox="0 0 400 300"', (600, 800)),
        ('viewBox="0 0 24 12"', (512, 1024)),
    ],
)
def test_a_drawing_has_the_size_that_it_states(tmp_path, size, shape):
    pixels = drawn(tmp_path, svg('<rect x="-5" y="-5" width="999" height="999" fill="red"/>', size))
    assert pixels.shape[:2] == shape == read_header(tmp_path / "a.svg").shape
    assert (pixels == (*RED, 255)).all()


def test_styles_entities_and_compression_are_understood(tmp_path):
    body = '<style>rect {fill: &ink;}</style><rect width="150" height="200"/>'
    text = f'<!DOCTYPE svg [<!ENTITY ink "blue">]>{svg(body)}'
    (tmp_path / "a.svgz").write_bytes(gzip.compress(text.encode()))
    picture = ns.open_image(tmp_path / "a.svgz", backdrop="red").picture()
    assert picture[100, [50, 250]].tolist() == [[*BLUE], [*RED]]


@pytest.mark.parametrize("font", ["No Such Font", "sans-serif", "cursive"])
def test_text_is_drawn_whatever_its_font(tmp_path, font):
    pixels = drawn(tmp_path, svg(f'<text y="99" font-size="60" font-family="{font}">Buy</text>'))
    assert (pixels[..., 3] > 128).sum() > 500


def test_embedded_pictures_are_drawn_and_linked_ones_are_not(tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, png = tmp_path / "private.png", io.BytesIO()
    Image.new("RGB", (9, 9), RED).save(file)
    Image.new("RGB", (9, 9), GREEN).save(png, "png")

    def image(target, attribute="href"):
        return f'<image width="200" height="200" {attribute}="{target}"/>'

    def embedded(kind, data):
        return image(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")

    assert drawn(tmp_path, svg(embedded("png", png.getvalue())))[99, 99].tolist() == [*GREEN, 255]
    for body in [
        image(file),
        image(file.name, "xlink:href"),
        f'<filter id="f"><feImage href="{file}"/></filter>'
        '<rect width="200" height="200" filter="url(#f)"/>',
        embedded("svg+xml", svg(image(file)).encode()),
    ]:
        assert not drawn(tmp_path, svg(f'<rect width="9" height="9"/>{body}'))[..., 0].any()
    assert "a.svg links to 'private.png'" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pdf", "%PDF-1.4 cut short", "damaged, or no PDF"),
        ("a.svg", "<svg", "damaged, or no SVG"),
        ("a.svg", "<html/>", "starts with <html>"),
        ("a.svg", svg("", 'width="1e6" height="1e6"'), "the limit is"),
        ("a.svg", '<!DOCTYPE svg [<!ENTITY x SYSTEM "a.svg">]>' + svg("&x;"), "entity"),
    ],
)
def test_bad_documents_are_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ns.SaliencyError, match=cause):
        ns.open_image(tmp_path / name)
