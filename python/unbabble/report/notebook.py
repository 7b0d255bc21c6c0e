"""A result as a notebook shows it: the spectrogram and a player for each track, without scripts."""

from typing import TYPE_CHECKING

from unbabble.report import markup
from unbabble.report.picture import draw, headline, lanes, reader
from unbabble.report.sound import choose_coding, encode

if TYPE_CHECKING:
    from unbabble.result import Result

_MAX_SECONDS = 300  # The audio is saved inside the notebook.


def notebook_html(result: "Result") -> str:
    """Return an HTML fragment with the coloured spectrogram and players for five minutes."""
    read = reader(result)
    picture = draw(result, read, 1200)
    coding = choose_coding(result, _MAX_SECONDS)
    files = encode(result, read, coding, picture.peak)
    rows = "".join(
        f'<tr><td style="text-align:left;border-left:6px solid {colour}">'
        f"<span>{markup.escape(name)}</span></td>"
        f"<td>{''.join(markup.audio(file, coding, 'controls'))}</td></tr>"
        for (name, colour), file in zip(lanes(result), files, strict=True)
    )
    image = markup.spectrogram(picture, 'style="width:100%;max-width:900px;height:200px"')
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{headline(result)}</b></p>'
        f"{markup.warnings(result)}{image}<table>{rows}</table>"
        f"<p><small>{markup.caveats(result, coding)}</small></p></div>"
    )
