"""HTML, whole or reduced to its main text."""

import html
import re

import html_to_markdown
import trafilatura

from .job import Job

_TITLE = re.compile(r"<title\b[^<>]*>([^<]*)", re.IGNORECASE)
# The library writes `&lt;b&gt;` as a live tag, and its own remedy escapes every hyphen and full stop too.
_CODE_OR_LITERAL_TAG = re.compile(
    r"<(pre|code|kbd|samp|script|style)\b.*?(?:</\1>|\Z)|&(?:lt|#60|#x3c);(?=[a-z/!?])", re.I | re.S
)
_INLINE_PICTURE = re.compile(r"<img\b[^<>]*?\bsrc=.?data:", re.IGNORECASE)
_LINK_TARGET = re.compile(r"\]\([^)\s]*\)")
_MIN_ARTICLE_SHARE = 0.2
_SURE_ARTICLE_CHARACTERS = 2_000


def convert(job: Job, page: str) -> str:
    if title := _TITLE.search(page):
        job.title = html.unescape(title[1])
    article = _article(page, job.base_url) if job.readable else ""
    if _text_length(article) > _SURE_ARTICLE_CHARACTERS:
        return article
    result = _convert(page, job.base_url)
    whole = result.content or ""
    # An article that is both short and a small part of its page is more likely a failed extraction.
    if article and _text_length(article) >= _MIN_ARTICLE_SHARE * _text_length(whole):
        return article
    if not whole.strip() and "<script" in page:
        job.warn("The page's scripts were not run, and it may need them to show its text")
    for warning in result.warnings:
        job.warn(warning.message)
    if not job.readable and _INLINE_PICTURE.search(page):
        job.warn("Pictures embedded in the page appear only as their alternative text")
    return whole


def fragment(source: str) -> str:
    return _convert(source, None).content or ""


def _convert(page: str, base_url: str | None) -> html_to_markdown.ConversionResult:
    options = html_to_markdown.ConversionOptions(
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
        inline_data_media="alt_text_only",
        hidden_content="all",
        extract_metadata=False,
        compact_tables=True,
        br_in_tables=True,
        escape_asterisks=True,
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        base_url=base_url,
    )
    guarded = _CODE_OR_LITERAL_TAG.sub(lambda match: match[0] if match[1] else "&amp;lt;", page)
    return html_to_markdown.convert(guarded, options)


def _article(page: str, url: str | None) -> str:
    article = trafilatura.extract(
        page, url=url, output_format="markdown", include_links=True, favor_recall=True
    )
    return article or ""


def _text_length(markdown: str) -> int:
    return len(_LINK_TARGET.sub("", markdown))
