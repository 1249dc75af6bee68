# docker buildx build --platform linux/amd64,linux/arm64 -t wfst-asr .
FROM python:3.13-slim AS base

# The kernels are compiled for the oldest processors that people run this on, so that one image serves them all.
FROM base AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v2 NUMBA_CPU_FEATURES=""
FROM base AS for-arm64
ENV NUMBA_CPU_NAME=cortex-a53 NUMBA_CPU_FEATURES=""

FROM for-${TARGETARCH} AS build
COPY . /source
RUN python -m venv /opt/wfst-asr \
 && /opt/wfst-asr/bin/pip install --no-cache-dir /source \
 && /opt/wfst-asr/bin/pip uninstall --yes pynini

FROM for-${TARGETARCH}
COPY --from=build /opt/wfst-asr /opt/wfst-asr
COPY grammars /grammars
RUN install -d -o 10001 /cache
ENV PATH=/opt/wfst-asr/bin:$PATH WFST_ASR_CACHE=/cache WFST_ASR_PORT=10300
USER 10001
EXPOSE 10300
HEALTHCHECK --start-period=120s CMD ["python", "-m", "wfst_asr.server.probe"]
ENTRYPOINT ["wfst-asr"]
# Wyoming has no authentication, so the address to listen on is left to compose.yaml or to your own command.
CMD ["serve", "/grammars/home.jsgf", "--protocol", "wyoming"]
