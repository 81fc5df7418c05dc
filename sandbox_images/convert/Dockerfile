ARG BASE
FROM $BASE
RUN install-packages apt tesseract-ocr \
    $(printf 'tesseract-ocr-%s ' ara chi-sim chi-tra deu eng fra hin ita jpn kor nld pol por rus spa tur ukr)
COPY convert/requirements.txt /opt/toolbelt/convert-requirements.txt
RUN install-packages pip -r /opt/toolbelt/convert-requirements.txt
# Tesseract's threads spin while they wait, which on shared cores makes it several times slower.
ENV OMP_THREAD_LIMIT=1
COPY convert /opt/toolbelt/convert
RUN python3 -m compileall -q /opt/toolbelt/convert
