"""The page, the figure and the notebook view, on tracks whose right picture is known."""

import base64
import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import unbabble
from unbabble.base.summary import Segment, Summary
from unbabble.report import notebook_html
from unbabble.report import page as report_page
from unbabble.report.page import write_page
from unbabble.report.picture import draw
from unbabble.report.sound import choose_coding, encode

EXAMPLE = Path(__file__).parents[1] / "examples/three_talkers.flac"
MARKUP = "<img src=x onerror=\"document.title='run'\"></script>$\\frac$ & '"


def tones(seconds=8, rate=16000, level=0.1):
    """One talker holds 500 Hz for the first half, and another 2 kHz for the second."""
    n = int(seconds * rate)
    segments = (Segment(0, 0, seconds / 2), Segment(1, seconds / 2, seconds))

    def read(lane, start, stop):
        if lane == 0:
            return read(1, start, stop) + read(2, start, stop)
        index, track = np.arange(start, stop), lane - 1
        wave = np.sin(2 * np.pi * (500, 2000, 0)[track] / rate * index)
        return (level * wave * (2 * index // n == track)).astype(np.float32)

    return Summary(rate, n, 0, (0, 3), (0, 1), (MARKUP, "guest"), 0.87, segments, (MARKUP,)), read


def sounds_in(html):
    found = re.findall(r'src="data:audio/mpeg;base64,([^"]+)"', html)
    return [soundfile.read(io.BytesIO(base64.b64decode(data))) for data in found]


@pytest.mark.parametrize(("rate", "level"), [(8000, 1e-6), (44100, 0.1), (192000, 32768)])
def test_each_talker_colours_their_own_time_and_frequency(rate, level):
    picture = draw(*tones(2, rate, level), 100)
    rows = len(picture.spectrogram)
    low, high = (int(rows * (1 - picture.ticks[label])) for label in ("0.5 kHz", "2 kHz"))
    blue, orange, dark = picture.spectrogram[[low, high, high], [25, 75, 25]]
    assert blue[2] > 200 and blue[2] > blue[0] + 50
    assert orange[0] > 200 and orange[0] > orange[2] + 50
    assert dark.max() < 30
    np.testing.assert_allclose(picture.outlines[:, 25], [1, 1, 0, 0], atol=0.01)


@pytest.mark.parametrize(("rate", "level"), [(11025, 1e-6), (16000, 1), (96000, 32768)])
def test_players_hold_the_tracks_at_a_listenable_level(tmp_path, rate, level):
    write_page(tmp_path / "page.html", "talk", *tones(7.3, rate, level))
    _, first, second, residual = sounds_in((tmp_path / "page.html").read_text("utf-8"))
    for (samples, played_rate), hertz in ((first, 500), (second, 2000)):
        assert len(samples) / played_rate == pytest.approx(7.3, abs=0.15)
        assert 0.7 < abs(samples).max() <= 1
        found = abs(np.fft.rfft(samples)).argmax() * played_rate / len(samples)
        assert found == pytest.approx(hertz, abs=1)
    assert abs(residual[0]).max() < 1e-3


def test_one_knock_does_not_set_the_scale():
    summary, read = tones()

    def knocked(track, start, stop):
        return read(track, start, stop) + np.float32(30) * (np.arange(start, stop) == 999)

    assert draw(summary, knocked, 1000).peak == pytest.approx(0.2, rel=0.01)


def test_silence_is_dark(tmp_path):
    summary, read = tones(0.25, level=0)
    assert draw(summary, read, 100).spectrogram.max() < 30
    write_page(tmp_path / "page.html", "talk", summary, read)
    assert len(sounds_in((tmp_path / "page.html").read_text("utf-8"))) == 4


def test_an_hour_is_coded_at_a_sensible_size():
    audio = soundfile.read(EXAMPLE, dtype="float32")[0][:, 0]
    summary, _ = tones(10)
    coding = replace(choose_coding(tones(3600)[0], 7200), n_samples=summary.n_samples)
    files = encode(summary, lambda track, start, stop: audio[start:stop], coding, 3 * audio.max())
    assert sum(len(file.getvalue()) for file in files) * 360 * 4 / 3 < 35e6


@pytest.mark.parametrize(
    ("seconds", "rate"), [(8, 16000), (8, 48000), (600, 16000), (3600, 16000), (7200, 16000)]
)
def test_players_of_any_length_are_mp3_at_their_bit_rate(seconds, rate):
    summary, read = tones(8, rate)
    coding = replace(choose_coding(tones(seconds, rate)[0], 7200), n_samples=summary.n_samples)
    files = [file.getvalue() for file in encode(summary, read, coding, 0.1)]
    assert {soundfile.info(io.BytesIO(file)).format for file in files} == {"MP3"}
    expected = [*[coding.kilobits] * 3, coding.residual_kilobits]
    assert [len(file) / 1000 for file in files] == pytest.approx(expected, rel=0.05)
    samples, played_rate = soundfile.read(io.BytesIO(files[2]))
    assert (abs(samples) > 0.4).argmax() / played_rate == pytest.approx(4, abs=0.01)
    assert abs(np.fft.rfft(samples)).argmax() * played_rate / len(samples) == pytest.approx(
        2000, abs=1
    )


def test_a_very_long_recording_says_where_its_players_end(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "_MAX_SECONDS", 2)
    write_page(tmp_path / "page.html", "talk", *tones())
    html = (tmp_path / "page.html").read_text("utf-8")
    samples, rate = sounds_in(html)[0]
    assert "up to 2.0 s" in html and len(samples) / rate == pytest.approx(2, abs=0.15)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("coded_as", [8, 3600])
def test_the_page_works_offline(browser, tmp_path, monkeypatch, coded_as):
    summary, read = tones()
    coding = replace(choose_coding(tones(coded_as)[0], 7200), n_samples=summary.n_samples)
    monkeypatch.setattr(report_page, "choose_coding", lambda *_: coding)
    write_page(tmp_path / "page.html", MARKUP, summary, read)
    page = browser.new_page(offline=True)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())

    def sounds(field):
        return page.evaluate(f"[...document.querySelectorAll('audio')].map(a => a.{field})")

    def until(condition):
        for _ in range(600):
            if condition():
                return
            page.wait_for_timeout(50)
        pytest.fail("it never happened")

    assert page.title() == f"{MARKUP} · unbabble"
    assert page.inner_text("h1") == MARKUP
    assert page.inner_text(".warning") == f"Warning: {MARKUP}"
    assert page.locator(".player b").all_inner_texts() == ["mixture", MARKUP, "guest", "residual"]
    heard = page.locator(".player small:last-child").all_inner_texts()
    assert heard == ["channel 0", "channel 0", "channel 3", "channel 0"]
    assert page.inner_text("#count").split() == ["2", "talkers", "confidence", "87%"]
    assert page.evaluate("[...document.images].map(image => image.naturalHeight)") == [240]
    until(lambda: all(sounds("readyState")))
    assert sounds("duration") == pytest.approx([8] * 4, abs=0.15)

    page.locator(".segment").nth(1).click()  # Its middle is at 6 s.
    assert sounds("currentTime")[2] == pytest.approx(6, abs=0.05)
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#time") in ("0:05.1", "0:05.2")
    page.locator(".player").nth(1).click()
    until(lambda: sounds("currentTime")[1] > 5.3)
    assert sounds("paused") == [True, False, True, True]
    page.locator(".player").nth(1).click()
    assert all(sounds("paused"))

    width = page.locator("#timeline").bounding_box()["width"]
    page.locator("#zoom").fill("1")
    assert page.locator("#timeline").bounding_box()["width"] == pytest.approx(4 * width)
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    page.close()


def seated(geometry=((0.04, 0, 0), (np.nan,) * 3, (0, 0.04, 0), (-0.04, 0, 0))):
    """The first talker is at +y for 1.5 s and at -x for 0.5 s. The second has no direction."""
    summary, read = tones(4)
    segments = (Segment(0, 0, 0.5), Segment(0, 0.5, 2), Segment(1, 2, 4))
    directions = (180.0, 91.0, np.nan)
    return replace(summary, segments=segments, directions=directions, geometry=geometry), read


def test_the_page_shows_where_people_sit_on_a_phone(browser, tmp_path):
    write_page(tmp_path / "page.html", "talk", *seated())
    page = browser.new_page(viewport={"width": 340, "height": 700})
    page.goto((tmp_path / "page.html").as_uri())
    plan = page.locator(".seats").get_by_role("img")
    assert plan.get_attribute("aria-label") == f"Where people sit. {MARKUP}: 91°, guest: not placed"
    assert page.locator(".seats span").all_inner_texts() == [MARKUP, "91°", "guest", "not placed"]
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    box = plan.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    up, left = (bar.bounding_box() for bar in plan.locator("polygon[fill='#38b6ff']").all())
    assert up["x"] < x < up["x"] + up["width"] and up["y"] + up["height"] < y
    assert left["y"] < y < left["y"] + left["height"] and left["x"] + left["width"] < x
    assert up["height"] > 2 * left["width"]
    microphones = plan.locator("[font-size='8']")
    assert microphones.all_text_contents() == ["0", "2", "3"]
    assert microphones.nth(0).bounding_box()["x"] > x > microphones.nth(2).bounding_box()["x"]
    page.close()


def test_seats_are_drawn_only_with_directions_and_a_line_is_explained():
    assert "Where people sit" not in notebook_html(*tones(1))
    assert "in a line" not in notebook_html(*seated())
    assert "in a line" in notebook_html(*seated(((0, 0, 0), (0.1, 0, 0))))
    summary, read = seated()
    assert "not placed" in notebook_html(replace(summary, segments=(), directions=()), read)


@pytest.fixture(scope="module")
def result():
    return replace(unbabble.separate(EXAMPLE, n_sources=2), names=(MARKUP, "guest"))


def test_plot(result):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    figure = result.plot()
    figure.savefig(io.BytesIO())
    above, below = figure.axes
    assert above.get_title() == "2 talkers, confidence 100%"
    assert above.images[0].get_extent() == [0, 10, 0, 1]
    labels = [label.get_text() for label in below.get_yticklabels()]
    assert labels == ["mixture", MARKUP, "guest", "residual"]
    pyplot.close(figure)


def test_notebook(result):
    html = result._repr_html_()
    assert len(sounds_in(html)) == html.count("<audio controls") == 4
    assert html.count("<img") == 1 and "&lt;img src=x" in html and "script>" not in html
