services:
  foreword:
    build:
      context: .
      args:
        DEVICE: ${DEVICE:-cpu}
    environment:
      FOREWORD_API_KEY: ${FOREWORD_API_KEY:?set it to the key that clients will send}
      FOREWORD_MODEL: ${FOREWORD_MODEL:-gpt2}
      HF_TOKEN:  # for gated models; passed on only if it is set
    ports:
      - ${FOREWORD_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - data:/data
    restart: unless-stopped
    stop_grace_period: 310s  # past the requests' deadline, so that those in flight finish
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
