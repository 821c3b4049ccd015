"""Django's settings, derived from Windvane's. Importing this writes nothing."""

from urllib.parse import urlsplit

from django.utils.functional import SimpleLazyObject

from orchestrator.site.databases import database_settings
from windvane import limits
from windvane.config import keys, servers

PUBLIC_URL = servers.public_url()
_public = urlsplit(PUBLIC_URL)

SECRET_KEY = SimpleLazyObject(keys.secret_key)
DEBUG = False
ALLOWED_HOSTS = ["*"]  # links are built from PUBLIC_URL, never from a request's Host header
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SESSION_COOKIE_NAME = "windvane_session"  # cookies ignore ports, and other Django sites run on localhost
CSRF_COOKIE_NAME = "windvane_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * limits.VARIABLE_BYTES  # room for a form's escaping

DATABASES = {"default": database_settings(servers.database_url.get())}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "dashboard",
    "monitoring",
    "orchestrator",
    "orchestrator.access",
    "django.contrib.admin.apps.SimpleAdminConfig",  # the URLs load the admin, so that loops need not
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular_sidecar",
]
# Context managers that take the server's role, and run beside its own work.
COMPANIONS = {
    "api-server": [
        "orchestrator.logs.uploader.uploading",
        "monitoring.tracing.exporting.exporting",
        "monitoring.watch.loop.keeping_watch",
    ],
    "scheduler": [
        "monitoring.metrics.timings.reporting_timings",
        "monitoring.tracing.exporting.exporting",
        "monitoring.watch.loop.keeping_watch",
    ],
}
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.middleware.ContentSecurityPolicy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "orchestrator.site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the packages, so there is no collectstatic step

LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["orchestrator.api.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["orchestrator.api.permissions.DeclaredPermission"],
    "DEFAULT_PARSER_CLASSES": ["orchestrator.api.formats.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["orchestrator.api.formats.JsonRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "orchestrator.api.errors.error_response",
    "DEFAULT_SCHEMA_CLASS": "orchestrator.api.openapi.inspection.Operation",
    "DATETIME_FORMAT": None,  # each version's renderer spells times in its own way
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v\d",
    "COMPONENT_SPLIT_PATCH": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": [],  # which would give each list of choices a name
}

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING_CONFIG = None  # the command line sets logging up, alike for commands with and without Django
