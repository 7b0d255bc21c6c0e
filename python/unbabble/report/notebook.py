"""A result as a notebook shows it: the spectrogram and a player for each track, without scripts."""

from unbabble.base.summary import Summary
from unbabble.report import markup
from unbabble.report.picture import Reader, channels, draw, headline, lanes
from unbabble.report.seats import seats
from unbabble.report.sound import choose_coding, encode

_MAX_SECONDS = 300  # The audio is saved inside the notebook.


def notebook_html(summary: Summary, read: Reader) -> str:
    """Return an HTML fragment with the coloured spectrogram and players for five minutes."""
    picture = draw(summary, read, 1200)
    coding = choose_coding(summary, _MAX_SECONDS)
    files = encode(summary, read, coding, picture.peak)
    rows = "".join(
        f'<tr><td style="text-align:left;border-left:6px solid {colour}">'
        f"<span>{markup.escape(name)}</span></td><td>{heard}</td>"
        f"<td>{''.join(markup.audio(file, 'controls'))}</td></tr>"
        for (name, colour), heard, file in zip(
            lanes(summary), channels(summary), files, strict=True
        )
    )
    image = markup.spectrogram(picture, 'style="width:100%;max-width:900px;height:200px"')
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{headline(summary)}</b></p>'
        f"{markup.warnings(summary)}{image}<table>{rows}</table>"
        f"<p><small>{markup.caveats(summary, coding)}</small></p>{seats(summary)}</div>"
    )
