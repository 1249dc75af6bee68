# The Supervisor builds an add-on from its own folder, so `make add-on` puts the source there.
FROM python:3.13-slim
COPY source /source
RUN pip install --no-cache-dir '/source[languages]' && pip uninstall --yes pynini && rm -r /source
COPY run.sh /
ENV WFST_ASR_CACHE=/data/cache WFST_ASR_PORT=10300
HEALTHCHECK --start-period=600s CMD ["python", "-m", "wfst_asr.server.probe"]
# Through sh, since copying the folder to Home Assistant may lose the script's run bit.
CMD ["sh", "/run.sh"]
